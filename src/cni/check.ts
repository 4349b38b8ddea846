import { checkChain } from '../attach/chain';
import { CniCode, CniError, step } from '../attach/cni-error';
import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { parseNetworksAnnotation } from '../model/npwg/networks-annotation';
import { checkSandbox } from '../sandbox/check';
import { type Container, podCall, usableRecords, withContainer } from '../sandbox/container-lock';
import { LockFileStore } from '../state/lock-file-store';
import type { StoredRecord } from '../state/record-format';
import { readRecords } from '../state/records';
import { Snapshot } from '../state/snapshot';
import type { PluginCall } from './call';
import { containerInterfaceOf, required } from './environment';

export async function check(call: PluginCall): Promise<void> {
  const { containerId, ifname } = containerInterfaceOf(call.env);
  const netnsPath = required(call.env, 'CNI_NETNS');
  const unknown = new CniError(
    CniCode.UnknownContainer,
    `no ADD of ${ifname} in container ${containerId} is recorded`,
  );
  const { records, unusable } = readRecords(call.layout, containerId);
  if (unusable.length === 0 && !records.some((record) => record.ifname === ifname)) {
    if (expectsRecord(call)) throw unknown;
    return;
  }
  await withContainer(call, containerId, async (container) => {
    const record = usableRecords(container).find((candidate) => candidate.ifname === ifname);
    if (record === undefined) throw unknown;
    const problems = await problemsOf(container, record, netnsPath);
    if (problems.length > 0) throw new CniError(CniCode.CheckFailed, problems.join('; '));
  });
}

function expectsRecord({ config }: PluginCall): boolean {
  if (!config.attach) return config.network !== undefined;
  const text = config.networksAnnotation;
  return (
    step(CniCode.InvalidAnnotation, 'the pod', () => parseNetworksAnnotation(text, 'default')).length > 0
  );
}

async function problemsOf(container: Container, record: StoredRecord, netnsPath: string): Promise<string[]> {
  if (record.phase !== 'ready')
    return [`the last ${record.phase === 'adding' ? 'ADD' : 'DEL'} didn't finish`];
  const netns = Netns.reopen(netnsPath, record.netns);
  if (netns === undefined) return ['CNI_NETNS is not the namespace that ADD was given'];
  const problems: string[] = [];
  try {
    const { layout, containerId, lock } = container;
    const { records } = readRecords(layout, containerId);
    const { broken, outdated } = await checkSandbox(
      netns,
      new LockFileStore(lock),
      records,
      new Snapshot(layout),
    );
    problems.push(...broken);
    // No failure: a pod and the snapshot follow each change one after the other, and CRI-O would end the pod.
    if (outdated.length > 0)
      container.warn(`the pod's rules are intact, but not the snapshot's: ${outdated.join(', ')}`);
  } finally {
    await netns.close();
  }
  if (record.delegates === undefined) return problems;
  const call = podCall(container, record.delegates, netnsPath);
  for (const delegation of record.delegates.delegations) {
    await checkChain(delegation, call).catch((error: unknown) => {
      problems.push(`${delegation.attachment} (${delegation.ifname}): ${describeError(error)}`);
    });
  }
  return problems;
}
