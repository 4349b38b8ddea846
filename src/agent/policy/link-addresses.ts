/** The addresses at which a pod is a policy's peer. No later edit of its annotations changes them. Pure. */
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import type { LinkAddresses } from '../../model/api/address-condition';
import { type Address, parseAddresses } from '../../model/net/address';
import type { RecordedLink, SandboxRecord } from '../../model/sandbox-record';
import { objectsIn, stringsIn } from '../../model/typed-json';
import { isShared } from '../../proxy/gateway/plan';
import { kernelLinkOf, MAX_LISTED_ADDRESSES } from '../../proxy/links/identity';
import type { KernelLinks } from '../../proxy/links/topology';

export function linkAddressesOf(records: readonly SandboxRecord[], kernel: KernelLinks): LinkAddresses[] {
  const ready = records.filter(({ phase }) => phase === 'ready');
  const isGateway = ready[0]?.pod?.namespace === GATEWAY_NAMESPACE;
  // What was first found comes first: the rest goes by network-status.
  const candidates = [
    ...ready.flatMap((record) =>
      ((record.origin === 'attached' ? record.links : record.observedLinks) ?? []).map((link) => ({
        link,
        given: givenTo(link, record),
      })),
    ),
    ...ready.flatMap(({ links = [] }) => links.map((link) => ({ link, given: [] }))),
  ];
  const seen = new Set<number | undefined>();
  return candidates.flatMap(({ link, given }) => {
    const index = kernelLinkOf(link, kernel)?.index;
    if (index === undefined ? link.identity : seen.has(index)) return [];
    seen.add(index);
    const late = kernel.addresses
      .filter(
        (each) => each.linkIndex === index && each.state !== 'duplicate' && !given.includes(each.address),
      )
      // Gateways pass their shared addresses between them.
      .filter((each) => !isGateway || !isShared(each))
      .map(({ address }) => address)
      .slice(0, MAX_LISTED_ADDRESSES);
    return given.length + late.length > 0 ? { attachment: link.attachment, given, late } : [];
  });
}

/** A device that the kernel doesn't drive has only the result of its plugins. */
function givenTo({ identity, ifname }: RecordedLink, { networkStatus }: SandboxRecord): readonly Address[] {
  const entry = objectsIn(networkStatus).find((each) => each.interface === ifname);
  return entry ? parseAddresses(stringsIn(entry.ips)) : (identity?.addresses ?? []);
}
