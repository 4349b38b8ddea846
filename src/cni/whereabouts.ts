/**
 * whereabouts' reconciler frees the address of a running pod whose network-status lacks it, and gives it to the
 * next. Only the agent writes that annotation, so such a pod starts only once it has.
 */
import { CniCode, CniError } from '../attach/cni-error';
import type { PlannedLink } from '../attach/plan-links';
import { describeError } from '../model/errors';
import { isJsonObject, isList, objectsIn, stringsIn } from '../model/typed-json';
import type { NewSandbox } from '../sandbox/set-up';
import type { AddCall } from './call';
import { prepare } from './requests';

/** Runs `attach`. With whereabouts it does so only if the agent can report the addresses, and undoes it if it doesn't. */
export async function guardingWhereabouts<T>(
  call: AddCall,
  links: readonly PlannedLink[],
  attach: (askAgent: NewSandbox['askAgent']) => Promise<T>,
): Promise<T> {
  const { agent, containerId, ifname, netnsPath, pod } = call;
  const link = links.find(({ delegation }) => namesWhereabouts(delegation.chain.plugins));
  if (link === undefined) return attach(() => agent.program(containerId));
  const refusal = (reply: { readonly statusProblem?: string } | undefined): CniError | undefined => {
    const problem = reply ? reply.statusProblem : 'is not answering';
    if (problem === undefined) return undefined;
    return new CniError(
      CniCode.TryAgainLater,
      `${link.request.attachment} uses whereabouts, which frees an address that the pod's network-status lacks. ` +
        `Byway's agent writes that, and ${problem}`,
    );
  };

  const early = refusal(
    prepare(
      call,
      links.map(({ request }) => request.attachment),
    ),
  );
  if (early) throw early;
  const result = await attach(({ networkStatus }) => {
    const addresses = objectsIn(networkStatus).flatMap(({ ips }) => stringsIn(ips));
    return agent.program(containerId, pod && { pod, addresses });
  });
  const late = refusal(agent.programReply);
  if (late === undefined) return result;
  const { deleteSandbox } = await import('../sandbox/delete');
  await deleteSandbox(call, containerId, ifname, netnsPath).catch((cause: unknown) =>
    call.warn(`undo the failed ADD: ${describeError(cause)}`),
  );
  throw late;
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
