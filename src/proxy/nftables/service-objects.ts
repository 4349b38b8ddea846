/** The sets and chains that a plan has only while some Service needs them. */
import { ListMemo } from '../list-memo';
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
  sharingPorts: number;
  outsideVips: number;
  refusedPorts: number;
  /** Both with the number of ports that need each. */
  readonly picks: Map<PickKind, number>;
  readonly timeouts: Map<number, number>;
}

const known = new Memo<readonly ServiceAddress[], ServiceObjects>();
const counted = new ListMemo<ServiceAddress, Counts>();

export function serviceObjects(planKey: PlanKey, vips: readonly ServiceAddress[]): ServiceObjects {
  const { family, slot } = planKey;
  // Lists of no VIPs are one and the same, whatever their family.
  return known.get(vips, `${family} ${slot}`, () => describe({ family, slot }, countAll(planKey, vips)));
}

function countAll(planKey: PlanKey, vips: readonly ServiceAddress[]): Counts {
  return counted.get(
    vips,
    0,
    () => {
      const numbers = { ports: 0, backends: 0, sharingPorts: 0, outsideVips: 0, refusedPorts: 0 };
      const counts: Counts = { ...numbers, picks: new Map(), timeouts: new Map() };
      for (const vip of vips) count(counts, planKey, vip, 1);
      return counts;
    },
    (earlier, replacements) => {
      const counts = { ...earlier, picks: new Map(earlier.picks), timeouts: new Map(earlier.timeouts) };
      for (const [before, after] of replacements) {
        count(counts, planKey, after, 1);
        count(counts, planKey, before, -1);
      }
      return counts;
    },
  );
}

function count(counts: Counts, planKey: PlanKey, vip: ServiceAddress, sign: 1 | -1): void {
  if (vip.outside) {
    counts.outsideVips += sign;
    counts.refusedPorts += sign * vip.ports.length;
    return;
  }
  const sharing = sharingOf(vip);
  counts.ports += sign * vip.ports.length;
  for (const port of vip.ports) {
    if (port.backends === '') continue;
    const isShared = sharing.ports.has(port);
    if (isShared) counts.sharingPorts += sign;
    else counts.backends += sign * countEndpoints(port.backends, planKey.family);
    tally(counts.picks, pickOf(planKey, port, isShared), sign);
    if (port.affinitySeconds) tally(counts.timeouts, port.affinitySeconds, sign);
  }
}

function tally(counts: Map<number, number>, key: number, change: number): void {
  const next = (counts.get(key) ?? 0) + change;
  if (next > 0) counts.set(key, next);
  else counts.delete(key);
}

function describe(planKey: PlanKey, counts: Counts): ServiceObjects {
  const address = Field[planKey.family];
  const port = portFields(planKey.family);
  const sets: NamedSet[] = [];
  const chains = new Map<string, () => NftChain>();
  const addChain = (chain: NftChain): void => void chains.set(chain.name, () => chain);
  const hasAffinity = counts.timeouts.size > 0;
  if (counts.sharingPorts > 0) {
    sets.push(
      { name: setName('addresses', planKey), key: [address, Field.index], value: [address] },
      { name: setName('targets', planKey), key: port, value: [Field.port] },
    );
  }
  if (hasAffinity) {
    sets.push({ name: setName('timeouts', planKey), key: port, value: 'verdict' });
    addChain(rememberChain(planKey));
  }
  if (counts.outsideVips > 0) {
    sets.push({ name: setName('outside', planKey), key: [address] });
    addChain(outsideChain(planKey));
  }
  if (counts.refusedPorts > 0) {
    sets.push({ name: setName('refused', planKey), key: port });
    addChain(refusalChain(planKey));
  }
  for (const pick of counts.picks.keys()) chains.set(pickName(planKey, pick), () => pickChain(planKey, pick));
  for (const seconds of counts.timeouts.keys())
    chains.set(timeoutName(planKey, seconds), () => timeoutChain(planKey, seconds));
  return { ports: counts.ports, backends: counts.backends, hasAffinity, sets, chains };
}
