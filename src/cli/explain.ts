import type { Command } from 'commander';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import type { Host } from '../model/host';
import {
  parseAddressTarget,
  parseIngressTarget,
  parseNamespace,
  parsePodName,
  parsePodPort,
  parseTarget,
  type AddressTarget,
  type ExplainTarget,
  type NameArgument,
} from './cluster/names';
import { foundProblem } from './exit';
import { withClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';

interface ExplainFlags extends KubeconfigFlags, OutputFlags {
  readonly namespace?: string;
  readonly from?: string;
  readonly port?: string;
}

const FOR_SERVICE_OR_POD = '--from and --port are for a Service or a pod, as in "explain web --from client"';

export function addExplainCommand(program: Command, host: Host): void {
  const command = program
    .command('explain')
    .description(
      "trace a connection to a Service, an Ingress or a pod, show a pod's networks and Services, or say who has an address",
    )
    .argument(
      '<service>',
      '[namespace/]name[:port], or its DNS name; pod/[namespace/]name[:port]; ingress/[namespace/]name; an IP address, or podaddress/name',
    )
    .allowExcessArguments()
    .option('--from <pod>', 'the client, as [namespace/]name')
    .option(
      '--port <port>',
      'the port that the client connects to, by number or name; for a pod also as 53/udp',
    )
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parseNamespace);
  withClusterFlags(withOutputFlag(command)).action(async (_first: string, flags: ExplainFlags) => {
    if (!(await runFor(host, flags, command.args))) throw foundProblem();
  });
}

/** Resolves to whether it works. */
function runFor(host: Host, flags: ExplainFlags, words: readonly string[]): Promise<boolean> {
  const ingress = parseIngressTarget(...words);
  if (ingress) return runForIngress(host, flags, ingress, words);
  const target = parseAddressTarget(...words) ?? parseTarget(...words);
  if (target.kind === 'address') return runForAddress(host, flags, target);
  return (target.kind === 'pod' ? runForPod : runForService)(host, flags, target);
}

async function runForIngress(
  host: Host,
  flags: ExplainFlags,
  target: NameArgument,
  words: readonly string[],
): Promise<boolean> {
  const { connect } = await import('../kube/client');
  const { Resources } = await import('../kube/resources');
  const { ifAllowed } = await import('./cluster/gather');
  const { notFound } = await import('./explain/gather');
  const { gatherIngressExplanation } = await import('./explain/ingress/gather');
  const { drawIngressExplanation } = await import('./explain/ingress/draw');

  const client = await connect(flags, host.env);
  const name = {
    namespace: target.namespace ?? flags.namespace ?? client.defaultNamespace,
    name: target.name,
  };
  const request = client.get(Resources.ingresses, name);
  // The same words name a Service in a namespace that is called "ingress".
  const service = { namespace: words[0]?.split('/')[0]?.trim().toLowerCase(), name: target.name };
  if (
    !(await ifAllowed(request)) &&
    !target.namespace &&
    (await ifAllowed(client.get(Resources.services, service)))
  )
    return runForService(host, flags, { kind: 'service', ...service });
  const ingress = await request;
  if (!ingress) throw await notFound(client, 'ingresses', name);
  if ((flags.from ?? flags.port) !== undefined) throw new Error(FOR_SERVICE_OR_POD);
  const explanation = await gatherIngressExplanation(client, ingress);
  await print(host, flags, explanation, drawIngressExplanation);
  return explanation.works;
}

async function runForService(host: Host, flags: ExplainFlags, target: ExplainTarget): Promise<boolean> {
  const from = flags.from === undefined ? undefined : parsePodName(flags.from);
  const { connect } = await import('../kube/client');
  const { gatherExplanation } = await import('./explain/gather');
  const { drawExplanation } = await import('./explain/draw');

  const client = await connect(flags, host.env);
  const namespace = target.namespace ?? flags.namespace ?? client.defaultNamespace;
  const explanation = await gatherExplanation(
    client,
    { namespace, name: target.name, port: flags.port?.trim() ?? target.port },
    from && { name: from.name, namespace: from.namespace ?? flags.namespace ?? namespace },
  );
  await print(host, flags, explanation, drawExplanation);
  return explanation.works;
}

async function runForPodToPod(
  host: Host,
  flags: ExplainFlags,
  target: ExplainTarget,
  from: NameArgument,
): Promise<boolean> {
  const typed = flags.port ?? target.port;
  const port = typed === undefined ? undefined : parsePodPort(typed);
  const { connect } = await import('../kube/client');
  const { gatherPodToPod } = await import('./explain/pod-to-pod/gather');
  const { explainPodToPod } = await import('./explain/pod-to-pod/judge');
  const { drawPodToPod } = await import('./explain/pod-to-pod/draw');

  const client = await connect(flags, host.env);
  const namespace = target.namespace ?? flags.namespace ?? client.defaultNamespace;
  const { facts, ...pods } = await gatherPodToPod(
    client,
    { namespace, name: target.name },
    { name: from.name, namespace: from.namespace ?? flags.namespace ?? namespace },
  );
  const explanation = explainPodToPod({ ...pods, port }, facts);
  await print(host, flags, explanation, drawPodToPod);
  return explanation.works;
}

async function runForPod(host: Host, flags: ExplainFlags, target: ExplainTarget): Promise<boolean> {
  if (flags.from !== undefined) return runForPodToPod(host, flags, target, parsePodName(flags.from));
  if ((flags.port ?? target.port) !== undefined)
    throw new Error(`a pod's port needs a client, as in "explain pod/${target.name}:8080 --from client"`);
  const { connect } = await import('../kube/client');
  const { gatherPod } = await import('./explain/pod/gather');
  const { explainPod } = await import('./explain/pod/judge');
  const { drawPodExplanation } = await import('./explain/pod/draw');

  const client = await connect(flags, host.env);
  const namespace = target.namespace ?? flags.namespace ?? client.defaultNamespace;
  const explanation = explainPod(await gatherPod(client, { namespace, name: target.name }));
  await print(host, flags, explanation, drawPodExplanation);
  return explanation.works;
}

async function runForAddress(host: Host, flags: ExplainFlags, target: AddressTarget): Promise<boolean> {
  if ((flags.from ?? flags.port) !== undefined) throw new Error(FOR_SERVICE_OR_POD);
  const { connect } = await import('../kube/client');
  const { gatherAddress } = await import('./explain/address/gather');
  const { explainAddress } = await import('./explain/address/judge');
  const { drawAddressExplanation } = await import('./explain/address/draw');

  const client = await connect(flags, host.env);
  const namespace = flags.namespace ?? client.defaultNamespace;
  const explanation = explainAddress(await gatherAddress(client, target, namespace));
  await print(host, flags, explanation, drawAddressExplanation);
  return explanation.works;
}
