/** What one VIP puts in the sets. Both the changes and the expected digest come from here. */
import { hexOf } from '../../linux/hex';
import { ADDRESS_BYTES, type Family } from '../../model/net/address';
import { endpointDigits, lastPortOf, type ServiceAddress } from '../services/service';
import { timeoutName } from './affinity';
import type { Data } from './netlink/objects';
import { pickName, pickOf, sharingOf } from './pick-chains';
import { type PlanKey, portKey, type ServiceSet } from './set-keys';

/** One element; or, in a numbered map, one for each item of the value, with its position added to the key. */
export interface SetElement {
  readonly set: ServiceSet;
  readonly key: string;
  readonly value?: Data;
}

/** The hex digits of one item of a numbered map. Nothing for any other set. */
export function itemDigits(set: string, family: Family): number | undefined {
  if (set === 'backends') return endpointDigits(family);
  return set === 'addresses' ? ADDRESS_BYTES[family] * 2 : undefined;
}

/** A port that has no entry in `services` is refused. */
export function elementsOf(planKey: PlanKey, vip: ServiceAddress): SetElement[] {
  const { address, ports } = vip;
  if (vip.outside) {
    const refused = ports.map((port): SetElement => ({ set: 'refused', key: portKey(address, port) }));
    return [{ set: 'outside', key: address }, ...refused];
  }
  const sharing = sharingOf(vip);
  const entries: SetElement[] = [{ set: 'vips', key: address }];
  if (sharing.addresses) entries.push({ set: 'addresses', key: address, value: sharing.addresses });
  for (const port of ports) {
    const key = portKey(address, port);
    const { backends, affinitySeconds } = port;
    if (backends === '') {
      if (port.drop) entries.push({ set: 'services', key, value: { code: 'drop' } });
      continue;
    }
    const isShared = sharing.ports.has(port);
    entries.push(
      {
        set: 'services',
        key,
        value: { code: 'goto', chain: pickName(planKey, pickOf(planKey, port, isShared)) },
      },
      isShared
        ? { set: 'targets', key, value: hexOf(lastPortOf(backends), 2) }
        : { set: 'backends', key, value: backends },
    );
    if (affinitySeconds)
      entries.push({
        set: 'timeouts',
        key,
        value: { code: 'goto', chain: timeoutName(planKey, affinitySeconds) },
      });
  }
  return entries;
}
