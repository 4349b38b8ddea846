import { checkChain } from '../attach/chain';
import { CniCode, CniError, step } from '../attach/cni-error';
import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { parseNetworksAnnotation } from '../model/npwg/networks-annotation';
import { isBare, kernelLinkOf, stateOf } from '../proxy/links/identity';
import { type KernelLinks, readLinks } from '../proxy/links/topology';
import { checkSandbox } from '../sandbox/check';
import { type Container, podCall, usableRecords, withContainer } from '../sandbox/container-lock';
import { LockFileStore } from '../state/lock-file-store';
import type { StoredRecord } from '../state/record-format';
import { readRecords } from '../state/records';
import { Snapshot } from '../state/snapshot';
import type { PluginCall } from './call';
import { containerInterfaceOf, required } from './environment';

/** For all of a pod's delegates together: CRI-O waits for CHECK before it starts the pod. */
const DELEGATES_MS = 5000;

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
    if (record.origin === 'attached') problems.push(...linkProblems(record, readLinks(netns)));
    // No failure: a pod and the snapshot follow each change one after the other, and CRI-O would end the pod.
    if (outdated.length > 0)
      container.warn(`the pod's rules are intact, but not the snapshot's: ${outdated.join(', ')}`);
  } finally {
    await netns.close();
  }
  await logDelegateChecks(container, record, netnsPath);
  return problems;
}

/** Against the kernel as it was after the last delegate, so whatever a later one changed counts as intended. */
function linkProblems({ links = [] }: StoredRecord, kernel: KernelLinks): string[] {
  return links.flatMap((link) => {
    const name = `${link.attachment} (${link.ifname})`;
    const state = stateOf(link, kernel);
    if (state === 'removed') return `${name}: the interface is gone`;
    const hasLostAddresses = state !== 'bridged' && isBare(link, kernelLinkOf(link, kernel), kernel);
    return hasLostAddresses ? `${name}: the interface has lost its addresses` : [];
  });
}

/**
 * Multus never calls an attachment's CHECK, so working ones fail it: whereabouts always, and macvlan once `sbr`
 * has moved its routes. CRI-O would end such a pod.
 */
async function logDelegateChecks(
  container: Container,
  { delegates }: StoredRecord,
  netnsPath: string,
): Promise<void> {
  if (delegates === undefined) return;
  const call = podCall(container, delegates, netnsPath);
  const host = { ...call.host, signal: AbortSignal.timeout(DELEGATES_MS) };
  for (const delegation of delegates.delegations) {
    await checkChain(delegation, { ...call, host }).catch((error: unknown) => {
      const cause = host.signal.aborted
        ? `the delegates' CHECK took more than ${DELEGATES_MS / 1000} s`
        : describeError(error);
      container.warn(`${delegation.attachment} (${delegation.ifname}), which doesn't fail the pod: ${cause}`);
    });
  }
}
