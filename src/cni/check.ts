import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { parseNetworksAnnotation } from '../model/npwg/networks-annotation';
import { checkChain } from '../attach/chain';
import { CniCode, CniError, step } from '../attach/cni-error';
import { podCall, usableRecords, withContainer, type Container } from '../sandbox/container-lock';
import { checkSandbox } from '../sandbox/program';
import type { StoredRecord } from '../state/record-format';
import { readRecords } from '../state/records';
import type { Call } from './call';
import { required, containerInterfaceOf } from './environment';

export async function check(call: Call): Promise<void> {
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

function expectsRecord({ config }: Call): boolean {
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
    problems.push(...(await checkSandbox(netns, container.lock)));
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
