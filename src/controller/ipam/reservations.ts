import { isDeepStrictEqual } from 'node:util';
import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import { keyOf, type StatefulSet } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { Index } from '../../kube/store';
import { WorkQueue } from '../../kube/work-queue';
import {
  describeReservation,
  podAddressName,
  podKeyOf,
  type Reservation,
  reservationKeyOf,
} from '../../model/api/pod-address';
import { formatAddress } from '../../model/net/address';
import type { ScheduledPod } from '../caches/scheduled-pods';
import {
  addressesOfClaim,
  type IpamClaimInfo,
  trimIpamClaim,
  unreservedAddresses,
} from './claimed-addresses';
import { type IpamContext, readPod } from './context';
import type { UnrecordedUses } from './unrecorded-uses';

interface Ordinals {
  readonly start: number;
  readonly replicas: number;
}

/** Frees the addresses that were kept for a StatefulSet's ordinal or an IPAMClaim, and keeps a claim's in step with its status. */
export class ReservationsReconciler {
  readonly #queue: WorkQueue;
  readonly #statefulSets;
  readonly #claims;
  readonly #byReservation;
  readonly #claimsByReservation;

  constructor(
    private readonly context: IpamContext,
    private readonly uses: UnrecordedUses,
  ) {
    const { caches, addressesByPod } = context;
    this.#queue = new WorkQueue(context, { name: 'reservations', concurrency: 4 });
    this.#statefulSets = caches.watch({ resource: Resources.statefulSets, trim: ordinalsOf });
    this.#claims = caches.watch({ resource: Resources.ipamClaims, optional: true, trim: trimIpamClaim });
    const reserved = (termOf: (reservation: Reservation) => string): Index<PodAddressInfo> =>
      caches.podAddresses.index(({ reservedFor }) => (reservedFor ? [termOf(reservedFor)] : []));
    this.#byReservation = reserved(reservationKeyOf);
    const byOwner = reserved((reservation) => `${reservation.kind} ${keyOf(reservation)}`);

    const mark = (objects: Iterable<PodAddressInfo | undefined>): void => {
      for (const object of objects)
        if (object?.reservedFor) this.#queue.add(reservationKeyOf(object.reservedFor));
    };
    this.#claimsByReservation = this.#claims.index((claim) => [reservationKeyOf(reservationFor(claim))]);
    const claimsByAddress = this.#claims.index(addressesOfClaim);
    const markClaims = (claims: Iterable<IpamClaimInfo>): void => {
      for (const claim of claims) this.#queue.add(reservationKeyOf(reservationFor(claim)));
    };
    caches.podAddresses.onChange((before, after) => {
      mark([before, after]);
      if (before && !after) markClaims(claimsByAddress.get(before.address));
    });
    caches.attachments.onChange(() => markClaims(this.#claims.values()));
    caches.onIsolationChange(() => markClaims(this.#claims.values()));
    this.#statefulSets.onChange((_before, _after, key) => mark(byOwner.get(`StatefulSet ${key}`)));
    this.#claims.onChange((before, after) => markClaims([after ?? before ?? []].flat()));
    caches.scheduledPods.onChange((before, after, key) => {
      if (!after?.started || before?.started) return;
      mark(addressesByPod.get(key));
      const { namespace, ordinal } = after;
      if (ordinal)
        mark(
          this.#byReservation.get(
            reservationKeyOf({
              kind: 'StatefulSet',
              namespace,
              name: ordinal.statefulSet,
              ordinal: ordinal.ordinal,
            }),
          ),
        );
    });
  }

  run(signal: AbortSignal): Promise<void> {
    for (const key of [...this.#byReservation.terms(), ...this.#claimsByReservation.terms()])
      this.#queue.add(key);
    return this.#queue.run((key) => this.#reconcile(key, signal), signal);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const objects = [...this.#byReservation.get(key)];
    if (await this.#reserveListed(key, objects, signal)) return;
    const reservation = objects[0]?.reservedFor;
    if (reservation === undefined) return;
    // These were read before the questions below. One that a pod has taken since has changed, and isn't deleted.
    const idle = objects.filter(({ holders }) => holders.length === 0);
    if (
      idle.length > 0 &&
      ((await this.#hasEnded(reservation, signal)) || (await this.#runsWithout(reservation, objects, signal)))
    ) {
      for (const object of idle) {
        await this.context.addresses.free(object, signal);
        this.context.log.info(
          { address: object.name, reservedFor: describeReservation(reservation) },
          'freed an address',
        );
      }
    } else if (reservation.kind === 'IPAMClaim') await this.#publish(reservation, objects, signal);
  }

  /** Resolves to whether the claim's status lists an address that wasn't reserved, and so must stay as it is. */
  async #reserveListed(
    key: string,
    objects: readonly PodAddressInfo[],
    signal: AbortSignal,
  ): Promise<boolean> {
    const { caches, addresses } = this.context;
    const [claim] = this.#claimsByReservation.get(key);
    if (!claim || objects.some(({ holders }) => holders.length > 0)) return false;
    const missing = unreservedAddresses(claim, objects, this.uses.attachments, caches.globalNamespaces);
    for (const each of missing) {
      const isTaken =
        caches.podAddresses.get(podAddressName(each)) ??
        caches.allocations.get(formatAddress(each.address)) ??
        this.uses.of(each.address)[0];
      if (!isTaken) await addresses.create({ ...each, reservedFor: reservationFor(claim) }, signal);
    }
    return missing.length > 0;
  }

  async #hasEnded(reservation: Reservation, signal: AbortSignal): Promise<boolean> {
    const { client } = this.context;
    if (reservation.kind === 'StatefulSet') {
      if (hasOrdinal(this.#statefulSets.get(keyOf(reservation)), reservation)) return false;
      const object = await client.get(Resources.statefulSets, reservation, signal);
      return !hasOrdinal(object && ordinalsOf(object), reservation);
    }
    if (this.#claims.get(keyOf(reservation))) return false;
    try {
      return (await client.get(Resources.ipamClaims, reservation, signal)) === undefined;
    } catch (error) {
      if (isApiError(error, NO_SUCH_RESOURCE) && this.#claims.absent) return true;
      throw error;
    }
  }

  /** Whether the pod that they were kept for has started without them: its networks or their ranges have changed. */
  async #runsWithout(
    reservation: Reservation,
    objects: readonly PodAddressInfo[],
    signal: AbortSignal,
  ): Promise<boolean> {
    const { namespace, name, ordinal } = reservation;
    const keys =
      ordinal === undefined
        ? objects.flatMap(({ holders }) => holders.map(podKeyOf))
        : [keyOf({ namespace, name: `${name}-${ordinal}` })];
    const isRunning = (pod: ScheduledPod | undefined): boolean => pod?.started === true && !pod.terminating;
    const pod = keys.map((each) => this.context.caches.scheduledPods.get(each)).find(isRunning);
    return pod !== undefined && isRunning(await readPod(this.context, pod, signal));
  }

  async #publish(
    reservation: Reservation,
    objects: readonly PodAddressInfo[],
    signal: AbortSignal,
  ): Promise<void> {
    const claim = this.#claims.get(keyOf(reservation));
    const ips = objects
      .toSorted((a, b) => a.address.length - b.address.length || a.address.localeCompare(b.address))
      .map(({ cidr }) => cidr);
    if (claim === undefined || isDeepStrictEqual(claim.ips, ips)) return;
    const target = {
      namespace: reservation.namespace,
      name: reservation.name,
      subresource: 'status',
    } as const;
    const patch = { metadata: { uid: claim.uid }, status: { ips } };
    this.#claims.wrote(await this.context.client.patch(Resources.ipamClaims, target, patch, signal));
  }
}

function reservationFor({ namespace, name }: IpamClaimInfo): Reservation {
  return { kind: 'IPAMClaim', namespace, name };
}

function ordinalsOf({ spec }: StatefulSet): Ordinals {
  return { start: spec?.ordinals?.start ?? 0, replicas: spec?.replicas ?? 1 };
}

function hasOrdinal(ordinals: Ordinals | undefined, { ordinal = -1 }: Reservation): boolean {
  return ordinals !== undefined && ordinal >= ordinals.start && ordinal < ordinals.start + ordinals.replicas;
}
