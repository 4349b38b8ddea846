/** Where a pod's policies can't be enforced as they are written. */
import { existsSync } from 'node:fs';
import { POD_POLICY_LIMITS } from '../../model/policy/limits';
import type { Problem } from '../../model/problem';
import { UNIDENTIFIED } from '../../model/sandbox-record';
import { primaryAddressesOf, stateOf } from '../../proxy/links/identity';
import type { KernelLinks } from '../../proxy/links/topology';
import { planPolicy, type PolicyPlan } from '../../proxy/policy/plan';
import type { PodSelection, SelectedLink } from '../../proxy/policy/selection';
import type { PolicySupport, PolicyView } from '../../proxy/policy/view';

export interface Unenforced {
  /** Its `cause` can follow "The pod" or a pod's name. */
  readonly problem: Problem;
  /** The names of those that select the pod on that link. */
  readonly policies: readonly string[];
  readonly services: readonly string[];
}

const BR_NETFILTER = '/proc/sys/net/bridge/bridge-nf-call-iptables';

const WORDS = {
  nftables: [
    "its node's kernel lacks nftables",
    'Load nf_tables, nft_ct and nft_counter on the node, and restart its agent',
  ],
  device: [
    "the kernel doesn't drive its link, as with DPDK or a device that is passed through",
    'Filter on the switch or in the application, or leave the pod out of the selector',
  ],
  runtime: [
    "its runtime or guest takes the link's frames past the kernel's filter",
    'Run it under runc or crun, and bind a guest by a bridge',
  ],
  unidentified: [
    "it isn't known which of its links is on that network",
    "Add Byway's plugin to the attachment",
  ],
  bridge: ["its node's kernel lacks nftables' bridge family", 'Use a kernel with CONFIG_NF_TABLES_BRIDGE'],
} as const;

export function unenforcedIn(selection: PodSelection, kernel: KernelLinks, view: PolicyView): Unenforced[] {
  const excess = planPolicy(selection, view)?.excess;
  const found = selection.links.flatMap((link): Unenforced[] => {
    const attachment = link.recorded?.attachment;
    const problem =
      attachment && (linkProblem(link, attachment, kernel, view.support) ?? (excess && tooLarge(excess)));
    return problem ? [{ problem, policies: link.selection.policies, services: link.selection.services }] : [];
  });
  return [...new Map(found.map((each) => [each.problem.cause, each])).values()];
}

function linkProblem(
  selected: SelectedLink,
  attachment: string,
  kernel: KernelLinks,
  support: PolicySupport,
): Problem | undefined {
  const obstacle = obstacleTo(selected, kernel, support);
  const problem = { reason: 'PolicyNotEnforced', dedupKey: `${attachment} ${obstacle ?? 'br_netfilter'}` };
  if (obstacle) {
    const [why, cure] = WORDS[obstacle];
    return { ...problem, cause: `is not filtered on ${attachment}, as ${why}`, cure };
  }
  if (selected.link?.bridge === undefined || existsSync(BR_NETFILTER)) return undefined;
  return {
    ...problem,
    cause: `has a guest on ${attachment} for which nothing can be allowed, as its node lacks br_netfilter`,
    cure: 'Load br_netfilter on the node, and restart the guest',
  };
}

function obstacleTo(
  { recorded, link }: SelectedLink,
  kernel: KernelLinks,
  support: PolicySupport,
): keyof typeof WORDS | undefined {
  if (recorded?.ifname === UNIDENTIFIED) return 'unidentified';
  if (!link) return recorded && stateOf(recorded, kernel) === 'none' ? 'device' : undefined;
  if (support === 'none') return 'nftables';
  if (link.bridge !== undefined) return support === 'bridges' ? undefined : 'bridge';
  // gVisor takes every link's addresses, and Kata redirects each link to a tap of such a name.
  const isSandboxed =
    primaryAddressesOf(kernel)?.length === 0 || kernel.links.some(({ name }) => name.endsWith('_kata'));
  return isSandboxed || link.kind === 'macvtap' ? 'runtime' : undefined;
}

function tooLarge(measure: NonNullable<PolicyPlan['excess']>): Problem {
  const unit = measure === 'rules' ? 'port ranges and lists of ports' : 'peer addresses times ports';
  return {
    reason: 'PolicyTooLarge',
    dedupKey: measure,
    cause: `is isolated and allowed nothing, as all that selects it has more than ${POD_POLICY_LIMITS[measure]} ${unit}`,
    cure: 'Use fewer and wider rules, or an ipBlock in place of a wide selector',
  };
}
