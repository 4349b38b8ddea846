/** `byway uninstall --cluster`, which the chart also runs before `helm uninstall` deletes anything. */
import { connect, type KubeClient } from '../../kube/client';
import type { KubeconfigFlags } from '../../kube/kubeconfig';
import { keyOf } from '../../kube/objects';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import type { Host } from '../../model/host';
import { foundProblem } from '../exit';
import { say } from '../output/print';
import { some } from '../output/words';
import { gatherUninstall, listIfServed, type UninstallFacts } from './gather';
import { helmCommand, type HelmRelease, helmReleaseOf } from './helm-release';
import { describeIstioRestart } from './istio';
import { describeKeptPolicies } from './kept-policies';
import { describeKeptServices } from './kept-services';
import { OWN_RESOURCES } from './objects';
import { type Obstacle, obstaclesIn } from './obstacles';
import { Unfinished, UninstallSteps } from './steps';
import { isUninstaller } from './uninstallers';

/** Within the five minutes that Helm gives a hook, so that it shows why. */
const TIME_LIMIT_MS = 240_000;

const FAILED_TAKE_OVER = [
  'This release failed before it took the agents over, yet Helm would delete their namespace. Nothing was changed.',
  "To keep Byway, delete only Helm's record of the release, and then install again as docs/install.md says:",
  '  kubectl -n NAMESPACE delete secrets -l owner=helm,name=RELEASE',
  'To remove Byway, run "byway uninstall --cluster", and then "helm uninstall" with --no-hooks.',
];

export interface ClusterUninstallFlags extends KubeconfigFlags {
  readonly wait?: true;
  readonly dryRun?: true;
  readonly keepCrds?: true;
  /** Set in the chart's hook, which leaves the release's own objects to Helm. */
  readonly helmRevision?: number;
}

export async function uninstallCluster(host: Host, flags: ClusterUninstallFlags): Promise<void> {
  const client = await connect(flags, host.env);
  const facts = await gatherUninstall(client);
  const release = helmReleaseOf(facts.daemonSet);
  const isHook = flags.helmRevision !== undefined;
  if (isHook && facts.daemonSet && !release) throw stop(host, flags, FAILED_TAKE_OVER);

  const obstacles = obstaclesIn(facts, release).filter(({ canWait }) => !(canWait && flags.wait));
  if (obstacles.length > 0) {
    throw stop(host, flags, describeRefusal(obstacles, facts, flags, release));
  }
  const doomed = flags.keepCrds ? [] : await describeOwnObjects(client);
  if (flags.dryRun) {
    const listed = doomed.length > 0 ? ['These objects would go with their CRDs:', ...doomed] : [];
    say(host, [
      'Nothing stands in the way.',
      ...listed,
      ...describeIstioRestart(facts),
      ...describeKeptPolicies(facts),
      ...describeKeptServices(facts.services),
    ]);
    return;
  }
  // First too, since the steps may wait for long.
  if (flags.wait) say(host, [...describeIstioRestart(facts), ...describeKeptPolicies(facts)]);
  await takeSteps(host, client, flags, !isHook && !release);
  say(host, [
    ...(doomed.length > 0 ? ['These objects went with their CRDs:', ...doomed] : []),
    ...describeEnd(facts),
    ...describeIstioRestart(facts),
    ...(release && !isHook ? [`Remove the release too: ${helmCommand('uninstall', release)}`] : []),
    ...describeKeptPolicies(facts),
    ...describeKeptServices(facts.services),
  ]);
}

async function takeSteps(
  host: Host,
  client: KubeClient,
  flags: ClusterUninstallFlags,
  hasManifest: boolean,
): Promise<void> {
  const { wait, keepCrds } = flags;
  const limits = wait ? [] : [AbortSignal.timeout(TIME_LIMIT_MS)];
  const signal = AbortSignal.any([host.stopSignal(), ...limits]);
  const steps = new UninstallSteps(client, (line) => say(host, [line]), signal);
  try {
    await steps.clearNodes();
    await steps.removeObjects({ keepCrds: keepCrds ?? false });
    if (hasManifest) await steps.removeManifest();
  } catch (error) {
    if (!(error instanceof Unfinished)) throw error;
    throw stop(host, flags, [...error.lines, 'Not finished. Run the same command again to go on from here.']);
  }
}

function stop(host: Host, { helmRevision }: ClusterUninstallFlags, lines: readonly string[]): Error {
  say(host, lines);
  // Helm 4 prints all of a hook's output on one line.
  if (helmRevision !== undefined)
    say(host, ['', `To read this again: kubectl -n ${SYSTEM_NAMESPACE} logs job/byway-uninstall`]);
  return foundProblem();
}

function describeRefusal(
  obstacles: readonly Obstacle[],
  { daemonSet, services, policies }: UninstallFacts,
  { helmRevision }: ClusterUninstallFlags,
  release: HelmRelease | undefined,
): string[] {
  const hasBegun = isUninstaller(daemonSet?.spec?.template.spec);
  const lines = [
    ...obstacles.flatMap(({ heading, items, wayOn }) => [
      `${heading}:`,
      ...items.map((item) => `  ${item}`),
      ...wayOn,
      '',
    ]),
    'Nothing was changed. Run the same command again once that is done.',
  ];
  if (!hasBegun && obstacles.every(({ canWait }) => canWait)) {
    lines.push(
      'Or begin now, and restart the pods at your own pace. New pods then start without Byway:',
      '  byway uninstall --cluster --wait',
    );
  }
  if (release && helmRevision !== undefined) {
    lines.push(
      'Helm now lists the release as uninstalling, and refuses to upgrade it. To keep Byway:',
      `  ${helmCommand('rollback', release, String(helmRevision))}`,
    );
  }
  return [...lines, ...describeKeptPolicies({ policies }), ...describeKeptServices(services)];
}

async function describeOwnObjects(client: KubeClient): Promise<string[]> {
  const lines = OWN_RESOURCES.map(async (resource) => {
    const objects = await listIfServed(client, resource, { metadataOnly: true });
    const names = objects.map(({ metadata }) => keyOf(metadata));
    return names.length > 0 ? [`  ${resource.plural}: ${some(names)}`] : [];
  });
  return (await Promise.all(lines)).flat();
}

function describeEnd({ daemonSet, nodes }: UninstallFacts): string[] {
  if (daemonSet === undefined) {
    return [
      'Found no agents, so no node was looked at. If the manifest was deleted while they ran, the plugin is still',
      'on the nodes: apply the manifest, and run this again.',
    ];
  }
  const missed = [...nodes].filter(([, { agent, pod }]) => agent && !pod).map(([name]) => name);
  if (missed.length === 0) return ['Byway is off every node.'];
  return [
    `An agent once ran on ${missed.join(', ')}, where the DaemonSet had no pod. Run "byway uninstall" there.`,
  ];
}
