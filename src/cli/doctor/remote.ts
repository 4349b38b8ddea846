/** `doctor --node`: has the node's agent pod run the checks, and reads its report. */
import { parseArgs } from 'node:util';
import * as z from 'zod';
import type { KubeClient } from '../../kube/client';
import type { Pod } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import { objectInJson } from '../../model/typed-json';
import { execInPod } from '../cluster/exec';
import { ifAllowed } from '../cluster/gather';
import { likelyMeant } from '../cluster/names';
import type { DoctorReport } from './judge';

const AGENTS = 'app.kubernetes.io/name=byway,app.kubernetes.io/component=agent';
const CONTAINER = 'agent';
const PATH_FLAGS = ['host-root', 'state-dir', 'cni-bin-dir', 'cni-conf-dir'];
/** It reads every pod's rules, and runs each attachment's plugins. */
const TIMEOUT_MS = 300_000;

type ContainerState = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number]['state'];

const problem = z.looseObject({
  severity: z.enum(['error', 'warning']),
  reason: z.string(),
  cause: z.string(),
  cure: z.string(),
});

/** The agent may be of another release, whose further keys pass through. */
const report = z.looseObject({
  node: z.string(),
  healthy: z.boolean(),
  checks: z.array(
    z.looseObject({
      name: z.string(),
      verdict: z.enum(['ok', 'warning', 'failed', 'unknown']),
      summary: z.string(),
      problems: z.array(problem),
      unchecked: z.array(z.object({ what: z.string(), why: z.string() })).default([]),
    }),
  ),
});

/** `pathFlags` are the user's, and overrule the agent's own. */
export async function examineNode(
  client: KubeClient,
  node: string,
  pathFlags: readonly string[],
): Promise<DoctorReport> {
  const pod = await agentPodOn(client, node);
  const command = ['byway', 'doctor', '--output=json', ...pathFlagsOf(pod), ...pathFlags];
  const target = { namespace: SYSTEM_NAMESPACE, name: pod.metadata.name, container: CONTAINER };
  const { stdout, stderr, failure } = await execInPod(client.connection, target, command, TIMEOUT_MS);
  const parsed = report.safeParse(objectInJson(stdout));
  if (parsed.success) return { ...parsed.data, node };
  const why = stderr.trim().replace(/^byway: /, '') || (failure ?? 'its output is no report');
  throw new Error(`doctor failed in pod ${SYSTEM_NAMESPACE}/${target.name}: ${why}`);
}

async function agentPodOn(client: KubeClient, node: string): Promise<Pod> {
  const pods = await client.list(Resources.pods, {
    namespace: SYSTEM_NAMESPACE,
    labelSelector: AGENTS,
    fieldSelector: `spec.nodeName=${node}`,
  });
  const stateOf = ({ status }: Pod): ContainerState | undefined =>
    status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state;
  const running = pods.filter((pod) => stateOf(pod)?.running);
  const chosen = running.find(({ metadata }) => !metadata.deletionTimestamp) ?? running[0];
  if (chosen) return chosen;

  const instead = 'run "byway doctor" on the node itself, as root';
  const [idle] = pods;
  if (idle) {
    const why = stateOf(idle)?.waiting?.reason ?? stateOf(idle)?.terminated?.reason ?? 'Pending';
    throw new Error(`the agent's pod on ${node}, ${idle.metadata.name}, isn't running (${why}): ${instead}`);
  }
  const nodes = await ifAllowed(client.list(Resources.nodes, { metadataOnly: true }));
  const names = nodes?.map(({ metadata }) => metadata.name) ?? [node];
  if (names.includes(node)) throw new Error(`no agent's pod is on ${node}: ${instead}`);
  const meant = names.find((name) => name.startsWith(`${node}.`)) ?? likelyMeant(node, names);
  throw new Error(`there is no node ${node}${meant ? `; did you mean ${meant}?` : ''}`);
}

/** The agent was told where the node's directories are. */
function pathFlagsOf({ spec }: Pod): string[] {
  const { command = [], args = [] } = spec?.containers.find(({ name }) => name === CONTAINER) ?? {};
  const options = Object.fromEntries(PATH_FLAGS.map((flag) => [flag, { type: 'string' } as const]));
  const { values } = parseArgs({ args: [...command, ...args], options, strict: false });
  return PATH_FLAGS.flatMap((flag) => (typeof values[flag] === 'string' ? `--${flag}=${values[flag]}` : []));
}
