/** The sets and chains that a path has only while some Service needs them. */
import { Memo } from '../memo';
import { countEndpoints, type ServiceAddress } from '../services/service';
import { rememberChain, timeoutChain, timeoutName } from './affinity';
import { type Chain, Field, type NamedSet } from './netlink/objects';
import { outsideChain, refusalChain } from './outside-addresses';
import { type Pick, pickChain, pickName, pickOf, sharingOf } from './pick-chains';
import { type Place, portFields, setName } from './set-keys';

export interface Census {
  /** Those that may have an element in `services`. */
  readonly ports: number;
  /** The elements of `backends`. */
  readonly backends: number;
  readonly hasAffinity: boolean;
  readonly sets: readonly NamedSet[];
  /** By name, which says all that there is to a chain. */
  readonly chains: ReadonlyMap<string, () => Chain>;
}

interface Counts {
  ports: number;
  backends: number;
  hasSharing: boolean;
  hasOutside: boolean;
  hasRefused: boolean;
  readonly picks: Set<Pick>;
  readonly timeouts: Set<number>;
}

const censuses = new Memo<readonly ServiceAddress[], Census>();

export function census(place: Place, vips: readonly ServiceAddress[]): Census {
  // Lists of no VIPs are one and the same, whatever their family.
  return censuses.get(vips, `${place.family} ${place.slot}`, () => {
    const { family, slot } = place;
    return describe({ family, slot }, count(place, vips));
  });
}

function count(place: Place, vips: readonly ServiceAddress[]): Counts {
  const flags = { hasSharing: false, hasOutside: false, hasRefused: false };
  const counts: Counts = { ports: 0, backends: 0, picks: new Set(), timeouts: new Set(), ...flags };
  for (const vip of vips) {
    if (vip.outside) {
      counts.hasOutside = true;
      counts.hasRefused ||= vip.ports.length > 0;
      continue;
    }
    const sharing = sharingOf(vip);
    counts.ports += vip.ports.length;
    for (const port of vip.ports) {
      if (port.backends === '') continue;
      const isShared = sharing.ports.has(port);
      if (isShared) counts.hasSharing = true;
      else counts.backends += countEndpoints(port.backends, place.family);
      counts.picks.add(pickOf(place, port, isShared));
      if (port.affinitySeconds) counts.timeouts.add(port.affinitySeconds);
    }
  }
  return counts;
}

function describe(place: Place, counts: Counts): Census {
  const address = Field[place.family];
  const port = portFields(place.family);
  const sets: NamedSet[] = [];
  const chains = new Map<string, () => Chain>();
  const addChain = (chain: Chain): void => void chains.set(chain.name, () => chain);
  const hasAffinity = counts.timeouts.size > 0;
  if (counts.hasSharing) {
    sets.push(
      { name: setName('addresses', place), key: [address, Field.index], value: [address] },
      { name: setName('targets', place), key: port, value: [Field.port] },
    );
  }
  if (hasAffinity) {
    sets.push({ name: setName('timeouts', place), key: port, value: 'verdict' });
    addChain(rememberChain(place));
  }
  if (counts.hasOutside) {
    sets.push({ name: setName('outside', place), key: [address] });
    addChain(outsideChain(place));
  }
  if (counts.hasRefused) {
    sets.push({ name: setName('refused', place), key: port });
    addChain(refusalChain(place));
  }
  for (const pick of counts.picks) chains.set(pickName(place, pick), () => pickChain(place, pick));
  for (const seconds of counts.timeouts)
    chains.set(timeoutName(place, seconds), () => timeoutChain(place, seconds));
  return { ports: counts.ports, backends: counts.backends, hasAffinity, sets, chains };
}
