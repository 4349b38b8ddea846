/** Garbage collection, for the GC verb, the agent and `byway cleanup` alike. */
import { existsSync } from 'node:fs';
import type { DelegateHost } from '../attach/delegate';
import { currentBootId } from '../linux/netns';
import { describeError } from '../model/errors';
import { FileLock } from '../state/file-lock';
import type { StateLayout } from '../state/layout';
import type { ContainerId } from '../model/container-id';
import type { StoredRecord } from '../state/record-format';
import { listContainers, readRecords, releaseContainer, setAside } from '../state/records';
import type { Container } from './container-lock';
import { type Finding, findingFor } from './garbage-finding';
import { presenceOf } from './netns-presence';
import { takeFromOverdue, timeoutOf } from './overdue-delegates';
import { tearDown } from './tear-down';

export interface CollectOptions {
  /** A caller in a container passes the host's `root`, and `CLEAN_ENVIRONMENT`. */
  readonly host: DelegateHost;
  /** Changes nothing, and reports `garbage` for what it would collect. */
  readonly dryRun?: boolean;
  /** Leaves a damaged record where it is, and reports `damaged`. */
  readonly keepDamaged?: boolean;
  /** A runtime's word on which containers of one config existed at some time, in milliseconds. */
  readonly valid?: {
    readonly configName: string;
    readonly containerIds: ReadonlySet<string>;
    readonly listedAt: number;
  };
}

/** Runs the DELs that were lost or that failed. It waits for no lock, and live pods yield no finding. */
export async function collectGarbage(layout: StateLayout, options: CollectOptions): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const containerId of listContainers(layout)) {
    if (options.host.signal?.aborted) break;
    try {
      findings.push(...(await collectContainer(layout, containerId, options)));
    } catch (error) {
      findings.push({ containerId, outcome: 'failed', detail: describeError(error) });
    }
  }
  // A plugin that was killed while it held this left the file.
  if (options.dryRun !== true && existsSync(layout.gcLock)) FileLock.tryTake(layout.gcLock)?.remove();
  return findings;
}

async function collectContainer(
  layout: StateLayout,
  containerId: ContainerId,
  options: CollectOptions,
): Promise<Finding[]> {
  // A first look without the lock, so that collecting holds up nothing that is done to a live pod.
  const { findings, hasWork } = await survey(layout, containerId, options);
  if (options.dryRun === true || !hasWork) return findings;
  const path = layout.lock(containerId);
  const lock = FileLock.tryTake(path) ?? (await takeFromOverdue(path, timeoutOf(layout, containerId)));
  if (lock === undefined) return findings.map((finding) => ({ ...finding, outcome: 'busy' }));
  try {
    const warnings: string[] = [];
    const container: Container = {
      layout,
      containerId,
      lock,
      host: options.host,
      warn: (text) => warnings.push(text),
    };
    const { records, unusable } = readRecords(layout, containerId);
    const done: Finding[] = unusable.map((file) => {
      if (file.kind === 'newer' || options.keepDamaged)
        return { containerId, outcome: file.kind, detail: file.message };
      return {
        containerId,
        outcome: 'set-aside',
        detail: `${file.message}; moved to ${setAside(layout, file)}`,
      };
    });
    if (unusable.some(({ kind }) => kind === 'newer')) return done;
    for (const record of records) {
      const verdict = await judge(record, options);
      if (verdict?.outcome !== 'garbage') continue;
      const left = await tearDown(container, record);
      const notes = left.length > 0 ? left : [verdict.detail];
      const detail = [...notes, ...warnings.splice(0)].join('; ');
      done.push({ ...verdict, outcome: left.length > 0 ? 'failed' : 'collected', detail });
    }
    return done;
  } finally {
    releaseContainer(layout, containerId, lock);
  }
}

async function survey(
  layout: StateLayout,
  containerId: ContainerId,
  options: CollectOptions,
): Promise<{ findings: Finding[]; hasWork: boolean }> {
  const { records, unusable } = readRecords(layout, containerId);
  const findings: Finding[] = unusable.map(({ kind, message }) => ({
    containerId,
    outcome: kind,
    detail: message,
  }));
  for (const record of records) {
    const verdict = await judge(record, options);
    if (verdict !== undefined) findings.push(verdict);
  }
  // With no record at all, a killed plugin has left a lock or half a file.
  const onlyLitter = records.length + unusable.length === 0;
  return {
    findings,
    hasWork: onlyLitter || findings.some(({ outcome }) => outcome === 'garbage' || outcome === 'damaged'),
  };
}

async function judge(record: StoredRecord, { host, valid }: CollectOptions): Promise<Finding | undefined> {
  // The agent makes and removes the host's record, which holds no pod's address.
  if (record.origin === 'host' && record.netns.bootId === currentBootId()) return undefined;
  const presence = await presenceOf(record, host.root);
  if (presence === 'gone') return findingFor(record, 'garbage', 'its namespace is gone');
  if (presence === 'unseen') {
    return findingFor(
      record,
      'unseen',
      `the host's mounts at ${record.netns.path} are not visible from here`,
    );
  }
  if (record.phase === 'deleting') return findingFor(record, 'garbage', "its DEL didn't finish");
  const judged = valid !== undefined && record.configName === valid.configName;
  if (
    judged &&
    !valid.containerIds.has(record.containerId) &&
    Date.parse(record.createdAt) < valid.listedAt
  ) {
    return findingFor(record, 'garbage', 'the runtime no longer lists it');
  }
  return undefined;
}
