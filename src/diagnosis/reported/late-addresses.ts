/** A pod as a backend at the addresses that it got after ADD, as by SLAAC or a DHCP client of its own. */
import type { ReporterRecord, RecordedAddress } from '../../model/api/reporter-records';
import { FAMILIES } from '../../model/net/address';
import type { PodInfo } from '../objects/pod';
import {
  type ClaimJudge,
  distinctOf,
  MAX_REPORTING_LINKS,
  recordedOn,
  type ReporterVerdict,
  withClaims,
} from './verdict';

/** Follows the agent's order, so that a pod moves to its new prefix when the network is renumbered. */
export function judgeLateAddresses(
  pod: PodInfo,
  record: ReporterRecord | undefined,
  judge: ClaimJudge,
): ReporterVerdict {
  const addresses: RecordedAddress[] = [];
  const links = pod.links.map((link, index) => {
    if (index >= MAX_REPORTING_LINKS) return link;
    const place = { attachment: link.attachment, link: link.interface };
    const claims = FAMILIES.filter((family) => !link[family]).flatMap((family) => {
      const recorded = recordedOn(record, place, family)?.address;
      // A dead link keeps its address for its return.
      return distinctOf(link.dead ? [recorded] : (link.late ?? []), family).map((address) => ({
        ...place,
        address,
        isRecorded: address === recorded,
      }));
    });
    const judged = withClaims(link, claims, judge, link.dead);
    addresses.push(...judged.accepted);
    return judged.link;
  });
  return { backend: { ...pod, links }, record: { addresses } };
}
