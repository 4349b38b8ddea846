/** One pod's links as its agent reports them, against what `network-status` says. */
import { keyOf } from '../../kube/objects';
import { formatAddress, type Address } from '../../model/net/address';
import { Annotation } from '../../model/api/names';
import type { NetworkStatusEntry } from '../../model/npwg/network-status';
import type { LinkReport, PodReport } from '../../model/api/pod-report';
import { withSeverity, unchecked, warning, type ProblemOrUnchecked } from '../check';
import type { DaemonStates } from '../cluster/daemons';
import type { PodFacts } from '../cluster/pods';
import { deadLink, observe, type PodObservation } from '../cluster/pod-reports';
import { some } from '../output/words';
import type { Problem } from '../../model/problem';

/** What is known of whether a pod receives at one address. With neither field, its agent confirms that it does. */
export interface AddressVerification {
  readonly problem?: Problem;
  /** It can follow "as". */
  readonly doubt?: string;
}

export function verifyAddress(
  daemons: DaemonStates | undefined,
  pod: PodFacts,
  address: Address,
): AddressVerification {
  const observation = observe(daemons, pod);
  const { report, doubt } = observation;
  const entry = pod.interfaces.find(({ addresses }) => addresses.includes(address));
  // An address that came after ADD is in the report alone.
  const link =
    report &&
    (entry ? linkOf(report, entry) : report.links.find(({ addresses }) => addresses.includes(address)));
  if (!report || !link?.interface)
    return { doubt: doubt ?? `the agent on ${pod.nodeName ?? ''} reports no link with that address` };
  if (link.state === 'none' || link.state === 'bridged')
    return {
      doubt: `the link is ${link.state === 'none' ? 'not driven by the kernel' : 'bridged to a guest'}`,
    };
  const problem = deadLink(pod, link) ?? missingAddress(pod, report, link, address);
  return { doubt, problem: problem && asReported(observation, withSeverity('error', problem)) };
}

/** A network may be listed twice, and `network-status` needn't name the interface. */
export function linkOf({ links }: PodReport, entry: NetworkStatusEntry): LinkReport | undefined {
  const own = links.filter(({ attachment }) => attachment === entry.attachment);
  return (
    links.find((link) => link.interface === entry.interface) ??
    own.find(({ addresses }) => addresses.some((address) => entry.addresses.includes(address))) ??
    own[0]
  );
}

export function missingAddress(
  pod: PodFacts,
  { links }: PodReport,
  link: LinkReport,
  address: Address,
): Problem | undefined {
  const siblings = links.filter(({ attachment, state }) => attachment === link.attachment && state === 'up');
  if (siblings.some(({ addresses }) => addresses.includes(address))) return undefined;
  const has =
    link.addresses.length > 0 ? `has only ${some(link.addresses.map(formatAddress))}` : 'has no address';
  return {
    reason: 'AddressNotOnLink',
    cause: `The annotation ${Annotation.NetworkStatus} of ${keyOf(pod)} gives ${formatAddress(address)}, but its interface ${link.interface} ${has}`,
    cure: 'Find what changed the address or the annotation, and recreate the pod',
  };
}

/** A problem from a report that may be out of date is only a warning. */
export function asReported({ problemsHold }: PodObservation, problem: Problem): Problem {
  if (problemsHold) return problem;
  return warning(problem.reason, `${problem.cause}, by the agent's last report`, problem.cure);
}

/** One line for all the names that share a doubt. */
export function groupDoubts(
  doubts: readonly (readonly [name: string, doubt: string | undefined])[],
  what: (names: readonly string[]) => string,
): ProblemOrUnchecked[] {
  const groups = new Map<string, Set<string>>();
  for (const [name, doubt] of doubts)
    if (doubt !== undefined) groups.set(doubt, (groups.get(doubt) ?? new Set<string>()).add(name));
  return [...groups].map(([why, names]) => unchecked(what([...names]), why));
}
