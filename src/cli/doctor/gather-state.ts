import { existsSync, readFileSync } from 'node:fs';
import { AgentClient } from '../../agent/socket/client';
import { keyOf } from '../../kube/objects';
import { unlessAbsent } from '../../linux/optional-files';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { type JsonObject, objectInJson } from '../../model/typed-json';
import { UnusableFile } from '../../state/files';
import type { StateLayout } from '../../state/layout';
import { pluginLogFiles } from '../../state/plugin-log';
import { readAllRecords } from '../../state/records';
import { Snapshot } from '../../state/snapshot';
import type { AttachmentSnapshot, NodeSnapshot } from '../../state/snapshot-format';

export interface PluginFailure {
  readonly secondsAgo: number;
  readonly verb: string;
  readonly message: string;
}

export interface StateFacts {
  /** `silent`: its socket is there, and nothing answers. */
  readonly agent: 'answers' | 'silent' | 'absent';
  readonly node?: NodeSnapshot;
  readonly ageSeconds?: number;
  readonly attachments: ReadonlyMap<AttachmentName, AttachmentSnapshot>;
  readonly services: number;
  /** What is wrong with each of the snapshot's files that can't be used. */
  readonly unusable: readonly string[];
  /** Oldest first. */
  readonly failures: readonly PluginFailure[];
}

export function gatherState(layout: StateLayout): StateFacts {
  const reply = new AgentClient(layout).prepare({ attachments: [] });
  const snapshot = new Snapshot(layout);
  const unusable: string[] = [];
  const ifUsable = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UnusableFile)) throw error;
      unusable.push(error.message);
      return undefined;
    }
  };
  const node = ifUsable(() => snapshot.node);
  const attachments = new Map(
    snapshot.attachmentNames().flatMap((name) => {
      const attachment = ifUsable(() => snapshot.attachment(name));
      return attachment ? [[name, attachment] as const] : [];
    }),
  );
  readPolicyFiles(layout, snapshot, node, ifUsable);
  const networks = new Set([...attachments.values()].map(({ network }) => network));
  return {
    agent: reply ? 'answers' : existsSync(layout.agentSocket) ? 'silent' : 'absent',
    node,
    ageSeconds: node && secondsSince(node.currentAt),
    attachments,
    services: [...networks].flatMap((network) => ifUsable(() => snapshot.servicesOn(network)) ?? []).length,
    unusable,
    failures: readFailures(layout),
  };
}

/** Only to find those that can't be used. */
function readPolicyFiles(
  layout: StateLayout,
  { policy }: Snapshot,
  node: NodeSnapshot | undefined,
  ifUsable: (read: () => unknown) => unknown,
): void {
  const namespaces = node?.policyNamespaces ?? [];
  if (namespaces.length === 0) return;
  for (const namespace of namespaces) ifUsable(() => policy.policiesIn(namespace));
  const pods = readAllRecords(layout).records.flatMap(({ pod }) => pod ?? []);
  for (const pod of new Map(pods.map((each) => [keyOf(each), each])).values())
    ifUsable(() => policy.labelsOf(pod));
  // Any query reads every file of peers.
  ifUsable(() => policy.peersOf({ network: '', selector: '' }));
}

function readFailures({ root }: StateLayout): PluginFailure[] {
  return pluginLogFiles(root)
    .flatMap((file) => unlessAbsent(() => readFileSync(file, 'utf8').split('\n')) ?? [])
    .map((line): JsonObject => objectInJson(line) ?? {})
    .flatMap(({ level, time, verb, msg }) =>
      level === 'error' && typeof time === 'string' && typeof msg === 'string'
        ? { secondsAgo: secondsSince(time), verb: typeof verb === 'string' ? verb : 'a call', message: msg }
        : [],
    );
}

function secondsSince(time: string): number {
  return (Date.now() - Date.parse(time)) / 1000;
}
