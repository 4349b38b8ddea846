/**
 * whereabouts' reconciler frees the address of a running pod whose network-status lacks it, and gives it to the
 * next. Only the agent writes that annotation, so such a pod starts only once it has.
 */
import { describeError } from '../model/errors';
import { isJsonObject, isList, objectsIn, stringsIn } from '../model/typed-json';
import { CniCode, CniError } from '../attach/cni-error';
import type { PlannedLink } from '../attach/plan-links';
import { awaitStatus } from '../agent/socket/client';
import { readRecords } from '../state/records';
import type { PodReference } from '../model/sandbox-record';
import type { Call } from './call';
import type { ContainerInterface } from './environment';

interface Addition extends ContainerInterface {
  readonly netnsPath: string;
  readonly pod: PodReference | undefined;
  readonly links: readonly PlannedLink[];
}

/** Runs `attach`. With whereabouts it does so only if the agent can report the addresses, and undoes it if it doesn't. */
export async function guardingWhereabouts<T>(
  call: Call,
  { containerId, ifname, netnsPath, pod, links }: Addition,
  attach: () => Promise<T>,
): Promise<T> {
  const link = links.find(({ delegation }) => namesWhereabouts(delegation.chain.plugins));
  if (link === undefined) return attach();
  const requireStatus = (addresses: readonly string[]): void => {
    const { problem } = awaitStatus(call.layout, { containerId, pod, addresses }) ?? {
      problem: 'is not answering',
    };
    if (problem === undefined) return;
    throw new CniError(
      CniCode.TryAgainLater,
      `${link.request.attachment} uses whereabouts, which frees an address that the pod's network-status lacks. ` +
        `Byway's agent writes that, and ${problem}`,
    );
  };

  requireStatus([]);
  const result = await attach();
  try {
    const record = readRecords(call.layout, containerId).records.find((each) => each.ifname === ifname);
    if (record === undefined)
      throw new CniError(CniCode.TryAgainLater, "the pod's record was removed meanwhile");
    requireStatus(objectsIn(record.networkStatus).flatMap(({ ips }) => stringsIn(ips)));
    return result;
  } catch (error) {
    const { deleteSandbox } = await import('../sandbox/delete');
    await deleteSandbox(call, containerId, ifname, netnsPath).catch((cause: unknown) =>
      call.warn(`undo the failed ADD: ${describeError(cause)}`),
    );
    throw error;
  }
}

/** At any depth, as some plugins hand a config of their own to another. Go reads keys in any letter case. */
function namesWhereabouts(value: unknown): boolean {
  if (isList(value)) return value.some(namesWhereabouts);
  return (
    isJsonObject(value) &&
    Object.entries(value).some(([key, inner]) =>
      typeof inner === 'string'
        ? key.toLowerCase() === 'type' && inner.trim() === 'whereabouts'
        : namesWhereabouts(inner),
    )
  );
}
