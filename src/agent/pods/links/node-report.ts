import { AgentReport } from '../../../model/api/agent-lease';
import type { HostLink } from '../../../model/npwg/host-network';
import { parentLinksOf } from '../../../model/npwg/parent-links';
import { describeProblem, type Problem, quote } from '../../../model/problem';
import { addressesOn } from '../../../proxy/links/identity';
import type { KernelLinks } from '../../../proxy/links/topology';
import type { AgentContext } from '../../context';
import type { LeaseWriter } from '../../lease';
import type { NodeLinks } from './node-links';

/** Keeps the Lease small, whatever the attachments say. The kernel takes no longer name. */
const MAX_MISSING_PARENTS = 256;
const MAX_NAME_LENGTH = 128;
const MAX_SUGGESTIONS = 10;

/** Keeps on the Lease which links the node lacks: the parents that attachments name, and those of `--host-network`. */
export function reportNodeLinks(
  { caches, log }: AgentContext,
  node: NodeLinks,
  leaseWriter: LeaseWriter,
  hostLinks: readonly HostLink[],
): void {
  const parents = caches.attachments.index(({ config }) => parentLinksOf(config));
  let isDue = false;
  const reportParents = (kernel: KernelLinks): void => {
    const present = new Set(kernel.links.flatMap(({ name, altNames = [] }) => [name, ...altNames]));
    const missing = [...parents.terms()].filter(
      (name) => !present.has(name) && name.length <= MAX_NAME_LENGTH,
    );
    leaseWriter.report(
      AgentReport.MissingParents,
      JSON.stringify(missing.sort().slice(0, MAX_MISSING_PARENTS)),
    );
  };

  const causes = new Map<HostLink, string | undefined>();
  const report = (): void => {
    isDue = false;
    // It is first read once the caches are full.
    const { kernel } = node;
    if (kernel === undefined) return;
    reportParents(kernel);
    for (const link of hostLinks) {
      const isKnown = caches.attachments.get(link.attachment) !== undefined;
      const problem = hostLinkProblem(link, kernel) ?? (isKnown ? undefined : unknownAttachment(link));
      const sentence = problem && describeProblem(problem);
      leaseWriter.setWarning(`host-network ${link.attachment}:${link.ifname}`, sentence);
      if (problem?.cause === causes.get(link)) continue;
      causes.set(link, problem?.cause);
      if (sentence) log.warn(sentence);
      else log.info(link, "the host's link is usable");
    }
  };
  node.onChange(report);
  caches.attachments.onChange(() => {
    // Once for a whole list.
    if (!isDue) queueMicrotask(report);
    isDue = true;
  });
}

function unknownAttachment({ attachment, ifname }: HostLink): Problem {
  return {
    reason: 'HostLinkUnusable',
    cause: `--host-network names the attachment ${attachment}, which does not exist, so the host reaches no Service by ${quote(ifname)}`,
    cure: 'Create the attachment, or correct the flag',
  };
}

function hostLinkProblem({ attachment, ifname }: HostLink, kernel: KernelLinks): Problem | undefined {
  const problem = (fault: string, cure: string): Problem => ({
    reason: 'HostLinkUnusable',
    cause: `--host-network names the link ${quote(ifname)}, ${fault}, so the host can't reach the Services on ${attachment}`,
    cure,
  });
  const link = kernel.links.find(({ name }) => name === ifname);
  if (link === undefined) {
    const addressed = kernel.links.filter((each) => addressesOn(each, kernel).length > 0);
    const names = addressed.slice(0, MAX_SUGGESTIONS).map(({ name }) => quote(name));
    const choices =
      names.length > 0 ? `, or name one that has an address: ${names.join(', ')}` : ', or correct the flag';
    return problem('which does not exist on this node', `Create the link${choices}`);
  }
  if (!link.up) return problem('which is down', 'Set the link up');
  if (!link.hasCarrier) return problem('which has no carrier', 'Check its cable or its parent link');
  return addressesOn(link, kernel).length > 0
    ? undefined
    : problem('which has no address', 'Give it an address on that network');
}
