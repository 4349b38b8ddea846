import { type Address, familyOf, ofFamily, parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Share } from '../../model/api/balancer';
import { append } from '../../model/groups';
import { chooseAddresses, type ChosenAddresses } from './addresses/choose-addresses';
import type { AddressAllocation } from '../caches/address-allocations';
import { NO_ADDRESS_API } from './addresses/pools';
import type { AddressSpace } from './addresses/address-space';
import { attachmentOf, type CachedClass } from '../caches/custom-resources';
import {
  noCapacity,
  spareOf,
  type CapacityTracker,
  type CapacityResult,
  type BalancerCapacity,
} from './capacity';
import type { ShareRequest } from './share-requests';
import { classNotFound } from '../problems';
import { portsNeeded } from './port-grants';
import type { PortRequest } from './port-requests';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

/** What becomes of one share request in this round. */
export interface Binding {
  readonly shareRequest: ShareRequest;
  /** The addresses that are to be allocated to it. */
  readonly allocated: readonly Address[];
  /** Its share as a balancer's status has it now. */
  readonly present?: ExistingShare;
  /** Its share as that status is to have it. */
  readonly granted?: {
    readonly capacity: BalancerCapacity;
    readonly addresses: readonly Address[];
    readonly bandwidth: number;
  };
  readonly problem?: Problem;
}

interface ExistingShare {
  readonly capacity: BalancerCapacity;
  readonly share: Share;
}

/**
 * Gives share requests their addresses and bandwidth, one step each round: first it creates the IPAddresses, and once
 * it sees those, the share. It releases them in reverse order. So wherever the controller stops, the next can go on.
 */
export class ShareBinder {
  readonly #allocations: ReadonlyMap<Address, AddressAllocation>;
  readonly #held = new Map<string | undefined, Address[]>();
  readonly #existingShares = new Map<string, ExistingShare>();
  readonly #requestedIds = new Set<string | undefined>();

  constructor(
    private readonly input: AllocatorInput,
    private readonly space: AddressSpace,
    private readonly tracker: CapacityTracker,
    /** By the ID of their share request. */
    private readonly portRequests: ReadonlyMap<string, readonly PortRequest[]>,
  ) {
    this.#allocations = new Map(input.allocations?.map((allocation) => [allocation.address, allocation]));
    for (const { share, address, ours, deleting } of this.#allocations.values())
      if (ours && !deleting) append(this.#held, share, address);
    for (const capacity of tracker.capacities)
      for (const share of capacity.balancer?.status.shares ?? [])
        if (!this.#existingShares.has(share.id)) this.#existingShares.set(share.id, { capacity, share });
  }

  /** Those that have a share come first, then those that have an address, and the rest in the order given. */
  bind(shareRequests: readonly ShareRequest[]): Binding[] {
    for (const { id } of shareRequests) this.#requestedIds.add(id);
    const bound = shareRequests.flatMap((request) => {
      const existing = this.#existingShares.get(request.id);
      if (!existing) return [];
      const { capacity, share } = existing;
      this.tracker.reserve(capacity, Math.min(share.bandwidth, request.bandwidth), share.ports.length);
      return { request, existing };
    });
    const waiting = shareRequests
      .filter(({ id }) => !this.#existingShares.has(id))
      .sort((a, b) => Number(this.#held.has(b.id)) - Number(this.#held.has(a.id)));
    return [
      ...bound.map(({ request, existing }) => this.#keep(request, existing)),
      ...waiting.map((each) => this.#bindNew(each)),
    ];
  }

  #keep(request: ShareRequest, present: ExistingShare): Binding {
    const { capacity, share } = present;
    const held = this.#held.get(request.id) ?? [];
    // Only a claim holds up its balancer's deletion. The rest leave first, and then find another.
    if (capacity.balancer?.deleting && request.type !== 'LoadBalancer')
      return { shareRequest: request, allocated: held, present };

    // Its class was changed in the moment before its status showed it bound.
    if (request.type === 'LoadBalancer' && request.className !== capacity.className)
      return { shareRequest: request, allocated: [], present };

    // An address whose IPAddress somebody deleted is allocated again.
    const current = parseAddresses(share.addresses).filter(
      (each) => held.includes(each) || !this.#allocations.has(each),
    );
    const choice = this.#choose(request, capacity.balancer?.status.network as AttachmentName, [
      ...current,
      ...held,
    ]);
    for (const address of choice.addresses) this.space.take(address);
    const addresses = choice.addresses.flatMap((each) =>
      held.includes(each) ? each : (ofFamily(current, familyOf(each)) ?? []),
    );
    const growth = Math.max(0, request.bandwidth - share.bandwidth);
    const fits = growth <= spareOf(capacity);
    if (fits) capacity.reserved += growth;
    return {
      shareRequest: request,
      allocated: choice.addresses,
      present,
      granted: { capacity, addresses, bandwidth: fits ? request.bandwidth : share.bandwidth },
      problem:
        choice.problem ??
        (fits ? undefined : noCapacity(request, `that the claim is bound to (${capacity.name})`)),
    };
  }

  /** It gets both addresses and capacity or neither, so that one that waits keeps nothing from the others. */
  #bindNew(request: ShareRequest): Binding {
    const held = this.#held.get(request.id) ?? [];
    const refuse = (problem: Problem): Binding => ({
      shareRequest: request,
      allocated: request.established ? held : [],
      problem,
    });
    const ofClass = this.input.classes.get(request.className);
    if (!ofClass) return refuse(classNotFound(request.className));
    if (!this.input.allocations) return refuse(NO_ADDRESS_API);
    const attachment = attachmentOf(ofClass);
    const closed = this.#whyClosed(attachment, request);
    if (closed) return refuse(closed);
    // It may have got them under a class of another network.
    const usable = held.filter((address) => this.space.isOn(this.input.networks.keyOf(attachment), address));
    const { addresses, problem } = this.#choose(request, attachment, usable);
    if (problem && !(request.established && addresses.length > 0)) return refuse(problem);
    const ports = portsNeeded(this.portRequests.get(request.id) ?? []);
    const found = this.#findCapacity(request, ofClass, ports);
    if ('problem' in found) return refuse(found.problem);

    const { capacity } = found;
    this.tracker.reserve(capacity, request.bandwidth, ports);
    for (const address of addresses) this.space.take(address);
    const ready = capacity.balancer !== undefined && addresses.every((address) => held.includes(address));
    return {
      shareRequest: request,
      allocated: addresses,
      granted: ready ? { capacity, addresses, bandwidth: request.bandwidth } : undefined,
    };
  }

  #whyClosed(attachment: AttachmentName, { namespace }: ShareRequest): Problem | undefined {
    if (namespace === undefined) return undefined;
    if (!this.input.networks.mayPublish(attachment, namespace)) return networkClosed(attachment, namespace);
    return this.input.isolationProblem(attachment, namespace);
  }

  /** All namespaces' NodePorts are in one share, so a balancer that fits only some is better than none. */
  #findCapacity(request: ShareRequest, ofClass: CachedClass, ports: number): CapacityResult {
    const found = this.tracker.find(request, ofClass, ports);
    return 'problem' in found && request.type === 'NodePort' ? this.tracker.find(request, ofClass, 0) : found;
  }

  #choose(request: ShareRequest, attachment: AttachmentName, has: readonly Address[]): ChosenAddresses {
    const requester = { network: this.input.networks.keyOf(attachment), namespace: request.namespace };
    const { addresses, problem } = chooseAddresses(this.space, requester, request, has);
    // What has just been deleted and made again waits a moment for its own old address.
    const awaitsRelease = request.addresses.some((address) => {
      const allocation = this.#allocations.get(address);
      return allocation?.ours === true && !this.#requestedIds.has(allocation.share);
    });
    return { addresses, problem: problem && awaitsRelease ? { ...problem, mayBeTransient: true } : problem };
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
