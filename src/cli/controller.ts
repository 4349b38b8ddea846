import { InvalidArgumentError, Option, type Command } from 'commander';
import { version } from '../../package.json';
import type { DaemonFlags } from '../kube/daemon';
import { isDnsSubdomain } from '../model/net/dns-name';
import type { Host } from '../model/host';
import { IMAGE_REPOSITORY } from '../model/image';
import { withDaemonFlags } from './flags';

interface ControllerFlags extends DaemonFlags {
  readonly gatewayImage: string;
  readonly gatewayPullPolicy: string;
  readonly gatewayPullSecret?: readonly string[];
  readonly ingressImage?: string;
  readonly openshift?: true;
  readonly clusterDomain: string;
  readonly metricsServiceNames?: true;
}

export function addControllerCommand(program: Command, host: Host): void {
  withDaemonFlags(program.command('controller'))
    .description("publish Services' pods at their secondary addresses; replicas elect a leader")
    .option('--gateway-image <image>', "the image of load balancers' pods", `${IMAGE_REPOSITORY}:${version}`)
    .addOption(
      new Option('--gateway-pull-policy <policy>', 'when to pull that image')
        .choices(['Always', 'IfNotPresent', 'Never'])
        .default('IfNotPresent'),
    )
    .option('--gateway-pull-secret <name...>', 'Secrets in byway-gateways to pull it with')
    .option('--ingress-image <image>', 'serve Ingresses, with proxies from this image of Traefik')
    .option('--openshift', "let OpenShift choose the user of Ingresses' proxies")
    .option(
      '--cluster-domain <domain>',
      'for the DNS names in byway.dev/portals',
      parseDomain,
      'cluster.local',
    )
    .option('--metrics-service-names', 'name the Services without backends in the metrics')
    .action(async (flags: ControllerFlags) => {
      const { runDaemon } = await import('../kube/daemon');
      const { runController } = await import('../controller/controller');
      const {
        gatewayImage: name,
        gatewayPullPolicy: pullPolicy,
        gatewayPullSecret: pullSecrets = [],
      } = flags;
      const options = { ...flags, gatewayImage: { name, pullPolicy, pullSecrets } };
      await runDaemon(host, flags, (daemon, signal) => runController(daemon, signal, options));
    });
}

function parseDomain(text: string): string {
  const domain = text
    .trim()
    .toLowerCase()
    .replace(/^\.|\.$/g, '');
  if (isDnsSubdomain(domain)) return domain;
  throw new InvalidArgumentError('Write a DNS name such as cluster.local.');
}
