import { existsSync, rmSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { CLEAN_ENVIRONMENT } from '../linux/search-path';
import { describeProblem } from '../model/problem';
import type { SandboxRecord } from '../model/sandbox-record';
import { type NodeAccess, withContainer } from '../sandbox/container-lock';
import { collectGarbage } from '../sandbox/garbage-collection';
import { describeFinding, type Finding } from '../sandbox/garbage-finding';
import { tearDown } from '../sandbox/tear-down';
import { addressLockPath, listAddressKeys, removeAddressRecord } from '../state/address-records';
import { FileLock } from '../state/file-lock';
import { UNFINISHED_SUFFIX } from '../state/files';
import { StateLayout } from '../state/layout';
import { pluginLogFiles } from '../state/plugin-log';
import { readAllRecords } from '../state/records';
import { Snapshot } from '../state/snapshot';
import { readCniConfigs } from './cni-configs';
import { keepOnly, locate, removeIfEmpty, temporaryName } from './own-files';
import { type NodePaths, onHost } from './paths';
import { planRemoval } from './plan';
import { binaryPath } from './plugin-binary';
import {
  attachmentsNamingByway,
  configsToEdit,
  isUnused,
  podsCachingByway,
  podsWithAddresses,
} from './plugin-users';
import { removePointer } from './pointer';

/** For the runtime to read its directory again, and for an ADD under the old conflist to reach the plugin. */
const SETTLE_MS = 3000;

export interface UninstallOutcome {
  /** What was changed, as sentences. */
  readonly done: readonly string[];
  /** What keeps the binary and the records on the node. Empty once they are gone. */
  readonly waitingFor: readonly string[];
}

interface UninstallOptions {
  readonly signal?: AbortSignal;
  readonly settleMs?: number;
  /** The snapshot stays as the agent left it, so only a person can say that its attachments have changed. */
  readonly ignoreAttachments?: boolean;
}

/** One pass. Live pods keep their interfaces, and their Services as last known. */
export async function uninstall(
  paths: NodePaths,
  { signal, settleMs = SETTLE_MS, ignoreAttachments = false }: UninstallOptions = {},
): Promise<UninstallOutcome> {
  const layout = new StateLayout(onHost(paths.hostRoot, paths.stateDir));
  const lock = FileLock.tryTake(layout.agentLock);
  if (lock === undefined) return { done: [], waitingFor: ['the agent to stop, as it would install again'] };
  const done: string[] = [];
  const host = { env: CLEAN_ENVIRONMENT, root: paths.hostRoot, signal };
  try {
    const cniConfigs = readCniConfigs(paths);
    done.push(...keepOnly(planRemoval(cniConfigs).file, cniConfigs, paths));
    if (done.length > 0) await setTimeout(settleMs);

    const pods = await release({ layout, host, warn: (message) => done.push(message) }, done);
    const left = readCniConfigs(paths);
    const attachments = ignoreAttachments ? [] : attachmentsNamingByway(left, new Snapshot(layout));
    const { problem } = planRemoval(left);
    const callers = [
      ...podsCachingByway(paths.hostRoot),
      ...(await podsWithAddresses(layout, paths.hostRoot)),
    ];
    const waitingFor = [
      ...(problem ? [`this to be mended: ${describeProblem(problem)}`] : []),
      ...configsToEdit(left).map((path) => `Byway to be taken out of ${path}`),
      ...attachments.map(attachmentToChange),
      ...new Set([...pods, ...callers.map(podToEnd)]),
    ];
    if (waitingFor.length > 0) return { done, waitingFor };
    done.push(...removeBinary(paths), ...removePointer(paths), ...removeState(layout, paths));
  } finally {
    lock.remove();
  }
  if (!removeIfEmpty(layout.root)) done.push(`left the other files in ${paths.stateDir}`);
  return { done, waitingFor: [] };
}

/** Releases what dead pods and the host hold, and returns what is left. */
async function release(node: NodeAccess, done: string[]): Promise<string[]> {
  for (const record of readAllRecords(node.layout).records.filter(({ origin }) => origin === 'host')) {
    await withContainer(node, record.containerId, (container) => tearDown(container, record));
    done.push("removed the host's own rules and routes");
  }
  const snapshot = new Snapshot(node.layout);
  for (const record of readAllRecords(node.layout).records.filter((each) => isUnused(each, snapshot))) {
    await withContainer(node, record.containerId, (container) => tearDown(container, record));
    done.push(`forgot pod ${nameOf(record)}, which Multus attached and which has no Service or policy`);
  }
  // Once a record is set aside, the next pass would finish with its addresses still taken.
  const findings = await collectGarbage(node.layout, { host: node.host, keepDamaged: true });
  const left = findings.filter(({ outcome }) => outcome !== 'collected');
  done.push(
    ...findings.filter((each) => !left.includes(each)).map((each) => `released ${describeFinding(each)}`),
  );
  const live = readAllRecords(node.layout).records.filter(
    (record) => !left.some(({ containerId }) => containerId === record.containerId),
  );
  return [...left.map(findingToCleanUp), ...live.map((record) => podToEnd(nameOf(record)))];
}

function findingToCleanUp(finding: Finding): string {
  const cure = '; release its addresses by hand once its pod has ended, and then run "byway cleanup"';
  return `the clean-up of ${describeFinding(finding)}${finding.outcome === 'damaged' ? cure : ''}`;
}

function nameOf({ pod, containerId }: SandboxRecord): string {
  return pod ? `${pod.namespace}/${pod.name}` : containerId;
}

function attachmentToChange(name: string): string {
  return `Byway to be taken out of the attachment ${name}; then run the agent again, or pass --ignore-attachments`;
}

function podToEnd(name: string): string {
  return `pod ${name} to end`;
}

function removeBinary(paths: NodePaths): string[] {
  const binary = locate(paths.hostRoot, binaryPath(paths));
  const existed = existsSync(binary);
  for (const path of [binary, temporaryName(binary)].filter(existsSync)) rmSync(path);
  return existed ? [`removed ${binaryPath(paths)}`] : [];
}

/** By name, so that a mistyped --state-dir loses nothing. Damaged records stay for a person to read. */
function removeState(layout: StateLayout, { stateDir }: NodePaths): string[] {
  const { snapshot, agentSocket, gcLock, installRecord, freedAddresses } = layout;
  const own = [
    ...[snapshot, agentSocket, gcLock, ...pluginLogFiles(layout.root), installRecord],
    ...[freedAddresses, freedAddresses + UNFINISHED_SUFFIX],
  ].filter(existsSync);
  for (const path of own) rmSync(path, { recursive: true });
  for (const key of listAddressKeys(layout)) {
    removeAddressRecord(layout, key);
    rmSync(addressLockPath(layout, key), { force: true });
  }
  for (const directory of [layout.records, layout.locks, layout.addresses]) removeIfEmpty(directory);
  return own.length > 0 ? [`removed the state in ${stateDir}`] : [];
}
