/** The sets and chains that a plan has only while some Service needs them. */
import { Memo } from '../memo';
import { countEndpoints, type ServiceAddress } from '../services/service';
import { rememberChain, timeoutChain, timeoutName } from './affinity';
import { Field, type NamedSet, type NftChain } from './netlink/objects';
import { outsideChain, refusalChain } from './outside-addresses';
import { pickChain, type PickKind, pickName, pickOf, sharingOf } from './pick-chains';
import { type PlanKey, portFields, setName } from './set-keys';

export interface ServiceObjects {
  /** Those that may have an element in `services`. */
  readonly ports: number;
  /** The elements of `backends`. */
  readonly backends: number;
  readonly hasAffinity: boolean;
  readonly sets: readonly NamedSet[];
  /** By name, which says all that there is to a chain. */
  readonly chains: ReadonlyMap<string, () => NftChain>;
}

interface Counts {
  ports: number;
  backends: number;
  hasSharing: boolean;
  hasOutside: boolean;
  hasRefused: boolean;
  readonly picks: Set<PickKind>;
  readonly timeouts: Set<number>;
}

const known = new Memo<readonly ServiceAddress[], ServiceObjects>();

export function serviceObjects(planKey: PlanKey, vips: readonly ServiceAddress[]): ServiceObjects {
  // Lists of no VIPs are one and the same, whatever their family.
  return known.get(vips, `${planKey.family} ${planKey.slot}`, () => {
    const { family, slot } = planKey;
    return describe({ family, slot }, count(planKey, vips));
  });
}

function count(planKey: PlanKey, vips: readonly ServiceAddress[]): Counts {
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
      else counts.backends += countEndpoints(port.backends, planKey.family);
      counts.picks.add(pickOf(planKey, port, isShared));
      if (port.affinitySeconds) counts.timeouts.add(port.affinitySeconds);
    }
  }
  return counts;
}

function describe(planKey: PlanKey, counts: Counts): ServiceObjects {
  const address = Field[planKey.family];
  const port = portFields(planKey.family);
  const sets: NamedSet[] = [];
  const chains = new Map<string, () => NftChain>();
  const addChain = (chain: NftChain): void => void chains.set(chain.name, () => chain);
  const hasAffinity = counts.timeouts.size > 0;
  if (counts.hasSharing) {
    sets.push(
      { name: setName('addresses', planKey), key: [address, Field.index], value: [address] },
      { name: setName('targets', planKey), key: port, value: [Field.port] },
    );
  }
  if (hasAffinity) {
    sets.push({ name: setName('timeouts', planKey), key: port, value: 'verdict' });
    addChain(rememberChain(planKey));
  }
  if (counts.hasOutside) {
    sets.push({ name: setName('outside', planKey), key: [address] });
    addChain(outsideChain(planKey));
  }
  if (counts.hasRefused) {
    sets.push({ name: setName('refused', planKey), key: port });
    addChain(refusalChain(planKey));
  }
  for (const pick of counts.picks) chains.set(pickName(planKey, pick), () => pickChain(planKey, pick));
  for (const seconds of counts.timeouts)
    chains.set(timeoutName(planKey, seconds), () => timeoutChain(planKey, seconds));
  return { ports: counts.ports, backends: counts.backends, hasAffinity, sets, chains };
}
