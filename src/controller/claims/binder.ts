import { type Address, familyOf, ofFamily, parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Share } from '../../model/api/balancer';
import { append } from '../../model/groups';
import { chooseAddresses, type Choice } from './addresses/choose-addresses';
import type { Lock } from '../caches/address-allocations';
import { NO_ADDRESS_API } from './addresses/pools';
import type { AddressSpace } from './addresses/address-space';
import { attachmentOf, type CachedClass } from '../caches/custom-resources';
import { noCapacity, spareOf, type Capacity, type Placement, type Room } from './capacity';
import type { Demand } from './share-requests';
import { classNotFound } from '../problems';
import { portsNeeded } from './port-grants';
import type { PortWish } from './port-requests';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

/** What becomes of one demand in this round. */
export interface Binding {
  readonly demand: Demand;
  /** The addresses that it is to have locks on. */
  readonly locked: readonly Address[];
  /** Its share as a balancer's status has it now. */
  readonly present?: Seat;
  /** Its share as that status is to have it. */
  readonly granted?: {
    readonly room: Room;
    readonly addresses: readonly Address[];
    readonly bandwidth: number;
  };
  readonly fault?: Problem;
}

interface Seat {
  readonly room: Room;
  readonly share: Share;
}

/**
 * Gives demands their addresses and bandwidth, a step each round: first the locks, and once those are seen, the share.
 * A lock goes only after the share. So wherever the controller stops, the next finds all that was begun.
 */
export class Binder {
  readonly #locks: ReadonlyMap<Address, Lock>;
  readonly #held = new Map<string | undefined, Address[]>();
  readonly #seats = new Map<string, Seat>();
  readonly #demanded = new Set<string | undefined>();

  constructor(
    private readonly world: World,
    private readonly space: AddressSpace,
    private readonly capacity: Capacity,
    /** By the ID of their demand. */
    private readonly wishes: ReadonlyMap<string, readonly PortWish[]>,
  ) {
    this.#locks = new Map(world.locks?.map((lock) => [lock.address, lock]));
    for (const { share, address, ours, deleting } of this.#locks.values())
      if (ours && !deleting) append(this.#held, share, address);
    for (const room of capacity.rooms)
      for (const share of room.balancer?.status.shares ?? [])
        if (!this.#seats.has(share.id)) this.#seats.set(share.id, { room, share });
  }

  /** Those that have a share come first, then those that have an address, and the rest in the order given. */
  bind(demands: readonly Demand[]): Binding[] {
    for (const { id } of demands) this.#demanded.add(id);
    const seated = demands.flatMap((demand) => {
      const seat = this.#seats.get(demand.id);
      if (!seat) return [];
      const { room, share } = seat;
      this.capacity.reserve(room, Math.min(share.bandwidth, demand.bandwidth), share.ports.length);
      return { demand, seat };
    });
    const waiting = demands
      .filter(({ id }) => !this.#seats.has(id))
      .sort((a, b) => Number(this.#held.has(b.id)) - Number(this.#held.has(a.id)));
    return [
      ...seated.map(({ demand, seat }) => this.#keep(demand, seat)),
      ...waiting.map((each) => this.#seat(each)),
    ];
  }

  #keep(demand: Demand, present: Seat): Binding {
    const { room, share } = present;
    const held = this.#held.get(demand.id) ?? [];
    // Only a claim holds up its balancer's deletion. The rest leave first, and then find another.
    if (room.balancer?.deleting && demand.type !== 'LoadBalancer') return { demand, locked: held, present };

    // Its class was changed in the moment before its status showed it bound.
    if (demand.type === 'LoadBalancer' && demand.className !== room.className)
      return { demand, locked: [], present };

    // One whose lock somebody deleted is locked again.
    const current = parseAddresses(share.addresses).filter(
      (each) => held.includes(each) || !this.#locks.has(each),
    );
    const choice = this.#choose(demand, room.balancer?.status.network as AttachmentName, [
      ...current,
      ...held,
    ]);
    for (const address of choice.addresses) this.space.take(address);
    const addresses = choice.addresses.flatMap((each) =>
      held.includes(each) ? each : (ofFamily(current, familyOf(each)) ?? []),
    );
    const growth = Math.max(0, demand.bandwidth - share.bandwidth);
    const fits = growth <= spareOf(room);
    if (fits) room.reserved += growth;
    return {
      demand,
      locked: choice.addresses,
      present,
      granted: { room, addresses, bandwidth: fits ? demand.bandwidth : share.bandwidth },
      fault:
        choice.fault ?? (fits ? undefined : noCapacity(demand, `that the claim is bound to (${room.name})`)),
    };
  }

  /** It gets both addresses and room or neither, so that one that waits keeps nothing from the others. */
  #seat(demand: Demand): Binding {
    const held = this.#held.get(demand.id) ?? [];
    const refuse = (fault: Problem): Binding => ({ demand, locked: demand.established ? held : [], fault });
    const ofClass = this.world.classes.get(demand.className);
    if (!ofClass) return refuse(classNotFound(demand.className));
    if (!this.world.locks) return refuse(NO_ADDRESS_API);
    const attachment = attachmentOf(ofClass);
    if (demand.namespace !== undefined && !this.world.networks.mayPublish(attachment, demand.namespace))
      return refuse(networkClosed(attachment, demand.namespace));
    // It may have got them under a class of another network.
    const usable = held.filter((address) => this.space.isOn(this.world.networks.keyOf(attachment), address));
    const { addresses, fault } = this.#choose(demand, attachment, usable);
    if (fault && !(demand.established && addresses.length > 0)) return refuse(fault);
    const ports = portsNeeded(this.wishes.get(demand.id) ?? []);
    const placement = this.#place(demand, ofClass, ports);
    if ('fault' in placement) return refuse(placement.fault);

    const { room } = placement;
    this.capacity.reserve(room, demand.bandwidth, ports);
    for (const address of addresses) this.space.take(address);
    const ready = room.balancer !== undefined && addresses.every((address) => held.includes(address));
    return {
      demand,
      locked: addresses,
      granted: ready ? { room, addresses, bandwidth: demand.bandwidth } : undefined,
    };
  }

  /** All namespaces' NodePorts are in one share, so there room for some is better than none. */
  #place(demand: Demand, ofClass: CachedClass, ports: number): Placement {
    const placement = this.capacity.find(demand, ofClass, ports);
    return 'fault' in placement && demand.type === 'NodePort'
      ? this.capacity.find(demand, ofClass, 0)
      : placement;
  }

  #choose(demand: Demand, attachment: AttachmentName, has: readonly Address[]): Choice {
    const asker = { network: this.world.networks.keyOf(attachment), namespace: demand.namespace };
    const { addresses, fault } = chooseAddresses(this.space, asker, demand, has);
    // What has just been deleted and made again waits a moment for its own old address.
    const awaitsRelease = demand.addresses.some((address) => {
      const lock = this.#locks.get(address);
      return lock?.ours === true && !this.#demanded.has(lock.share);
    });
    return { addresses, fault: fault && awaitsRelease ? { ...fault, mayBeTransient: true } : fault };
  }
}

function networkClosed(attachment: AttachmentName, namespace: string): Problem {
  return {
    reason: 'NetworkNotAllowed',
    cause: `The PodNetwork of ${attachment} doesn't let namespace ${namespace} publish Services`,
    cure: 'Ask an administrator to label the namespace to match its serviceNamespaceSelector',
    mayBeTransient: true,
  };
}
