/** The chains that pick a port's backend. Each serves all ports that have as many, kept in the same way. */
import { familyOf } from '../../model/net/address';
import { Memo } from '../memo';
import {
  addressesOf,
  countEndpoints,
  lastPortOf,
  onPort,
  type Port,
  type ServiceAddress,
} from '../services/service';
import { recallRule } from './affinity';
import { hashOf, ip, random } from './netlink/expressions';
import { dnatFrom, dnatFromTwo } from './netlink/nat';
import type { NftChain } from './netlink/objects';
import { type PlanKey, portOperands, setName } from './set-keys';

/** With fewer, one map for both address and port costs little more, and is one lookup. */
const MIN_SHARING_PORTS = 4;

/** A number of backends and three flags, as one number: counting thousands of ports then makes no object. */
export type PickKind = number;
const [SHARED, AFFINITY, HASHED, FLAGS] = [1, 2, 4, 8];

/** Ports that lead to the same addresses, each on one port. The kernel holds those addresses once for all. */
export interface Sharing {
  /** As hex, back to back. */
  readonly addresses: string;
  readonly ports: ReadonlySet<Port>;
}

const NO_SHARING: Sharing = { addresses: '', ports: new Set() };
const sharings = new Memo<ServiceAddress, Sharing>();

/** Of such groups among the VIP's ports, the one that saves the most. */
export function sharingOf(vip: ServiceAddress): Sharing {
  if (vip.ports.length < MIN_SHARING_PORTS) return NO_SHARING;
  return sharings.get(vip, 0, () => {
    const groups = new Map<string, Set<Port>>();
    let last: { list: string[]; ports: Set<Port> } | undefined;
    for (const port of vip.ports.filter(({ backends }) => backends !== '')) {
      const isOn = (list: readonly string[]): boolean =>
        onPort(list, lastPortOf(port.backends)) === port.backends;
      if (last === undefined || !isOn(last.list)) {
        const list = addressesOf(port.backends, familyOf(vip.address));
        if (!isOn(list)) continue;
        last = { list, ports: groups.get(list.join('')) ?? new Set() };
        groups.set(list.join(''), last.ports);
      }
      last.ports.add(port);
    }
    const saving = ({ addresses, ports }: Sharing): number => addresses.length * ports.size;
    const [best = NO_SHARING] = [...groups]
      .map(([addresses, ports]) => ({ addresses, ports }))
      .filter(({ ports }) => ports.size >= MIN_SHARING_PORTS)
      .sort((a, b) => saving(b) - saving(a));
    return best;
  });
}

/** For a port that has backends. */
export function pickOf({ family }: PlanKey, port: Port, isShared: boolean): PickKind {
  const flags =
    (isShared ? SHARED : 0) + (port.affinitySeconds ? AFFINITY : 0) + (port.hashesClient ? HASHED : 0);
  return countEndpoints(port.backends, family) * FLAGS + flags;
}

export function pickName({ slot }: PlanKey, pick: PickKind): string {
  const variant = `${pick & SHARED ? '-shared' : ''}${pick & AFFINITY ? '-affinity' : ''}${pick & HASHED ? '-hashed' : ''}`;
  return `pick-${slot}-${Math.floor(pick / FLAGS)}${variant}`;
}

export function pickChain(planKey: PlanKey, pick: PickKind): NftChain {
  const { family } = planKey;
  const count = Math.floor(pick / FLAGS);
  const index = pick & HASHED ? hashOf(ip(family, 'saddr'), count) : random(count);
  const translate =
    pick & SHARED
      ? dnatFromTwo(
          family,
          { key: [ip(family, 'daddr'), index], map: setName('addresses', planKey) },
          { key: portOperands(family), map: setName('targets', planKey) },
        )
      : dnatFrom(family, [...portOperands(family), index], setName('backends', planKey));
  return {
    name: pickName(planKey, pick),
    rules: [...(pick & AFFINITY ? [recallRule(family)] : []), { expressions: [translate] }],
  };
}
