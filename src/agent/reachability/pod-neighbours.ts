import { isDeepStrictEqual } from 'node:util';
import { markNeighboursStale } from '../../linux/neighbours/cache';
import { NeighbourFailures } from '../../linux/neighbours/failures';
import { ProbeSocket } from '../../linux/neighbours/probe-socket';
import { listNeighbourTimers, type NeighbourTimers, setNeighbourTimers } from '../../linux/neighbours/timers';
import type { Netns } from '../../linux/netns';
import type { KernelLink } from '../../linux/rtnetlink/links';
import { type Address, type Family, familyOf, prefixContains } from '../../model/net/address';
import { gatewayPodOf } from '../../proxy/desired-state';
import { plansOf } from '../../proxy/section';
import type { NetworkAddress } from '../../state/snapshot-format';
import { TokenBucket } from '../pods/links/token-bucket';
import type { Sandbox } from '../pods/sandbox';
import { type ProbeSource, subnetOf } from './probe-sources';

/**
 * By default the kernel takes up to 53 s to give up on a neighbour. With these it takes 3 s, or 2.5 s for one that
 * it doesn't know yet. The delay must be below half the base time, or the kernel takes its own probe for a use, and probes for ever.
 */
const TIMERS: NeighbourTimers = {
  baseReachableMs: 1200,
  delayFirstProbeMs: 400,
  retransmitMs: 250,
  unicastProbes: 3,
  multicastProbes: 10,
};
/** How many backends one pod can have the others probe. */
const SUSPICION_BURST = 256;
const SUSPICION_PERIOD_MS = 200;
const ETHERNET_DIGITS = 12;

export interface PodSource extends ProbeSource {
  readonly pod: PodNeighbours;
}

/** What one pod sees of its neighbours. It ends with the pod's namespace. */
export class PodNeighbours {
  readonly failures: NeighbourFailures;
  readonly suspicions = new TokenBucket(SUSPICION_BURST, SUSPICION_PERIOD_MS);
  /** Both by `keyOf`. */
  readonly #sockets = new Map<string, { readonly linkIndex: number; readonly socket: ProbeSocket }>();
  readonly #withTimers = new Set<string>();
  /** Both by network and family. */
  readonly #sinceRound = new Map<string, number>();
  readonly #heardInRound = new Map<string, number>();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly netns: Netns,
  ) {
    this.failures = netns.inside(() => new NeighbourFailures());
    netns.onClose(() => {
      this.failures.close();
      this.stopProbing();
    });
  }

  /** On each link that carries Services, unless it is the host's or somebody has set its timers. */
  shortenTimers(): void {
    for (const { family, uplink, vips } of plansOf(this.sandbox.sections)) {
      for (const { index } of vips.length > 0 && !this.netns.isOwn ? uplink.links : []) {
        if (this.#withTimers.has(keyOf(index, family))) continue;
        const present = listNeighbourTimers(this.netns, family);
        if (isDeepStrictEqual(present.get(index), present.get(0))) {
          setNeighbourTimers(this.netns, index, family, TIMERS);
          // Those that the kernel knows already would keep their long timers.
          markNeighboursStale(this.netns, index, family);
        }
        this.#withTimers.add(keyOf(index, family));
      }
    }
  }

  takeFailures(): NetworkAddress[] {
    return this.failures.take().flatMap(({ linkIndex, address }) => this.#onLink(linkIndex, address));
  }

  takeAnswers(round: number): NetworkAddress[] {
    const answered = [...this.#sockets.values()].flatMap(({ linkIndex, socket }) =>
      socket.takeAnswers().flatMap((address) => this.#onLink(linkIndex, address)),
    );
    for (const { network, address } of answered) this.#heardInRound.set(network + familyOf(address), round);
    return answered;
  }

  /** Absent if the pod sends nothing to that network now. */
  sourceOn(network: string, family: Family, round: number): PodSource | undefined {
    const { attached, records } = this.sandbox;
    const uplink = attached.find(({ key }) => key === network)?.uplink[family];
    const links = uplink?.links.flatMap(({ index }) => this.#link(index) ?? []) ?? [];
    // A gateway turns ARP off when it stops.
    const isIdle = (link: KernelLink): boolean =>
      link.hasCarrier === false || Boolean(link.noArp && gatewayPodOf(records));
    const sinceRound = this.#sinceRound.get(network + family) ?? round;
    this.#sinceRound.delete(network + family);
    if (uplink === undefined || links.every(isIdle)) return undefined;
    this.#sinceRound.set(network + family, sinceRound);
    return {
      pod: this,
      namespace: records[0]?.pod?.namespace ?? '',
      family,
      uplink,
      canAsk: links.every(({ mac, noArp }) => mac?.length === ETHERNET_DIGITS && !noArp),
      sinceRound,
      heardInRound: this.#heardInRound.get(network + family),
    };
  }

  ask({ uplink, family }: ProbeSource, address: Address): void {
    const subnet = subnetOf(uplink.nextHops, address);
    const mac = subnet && this.#link(subnet.linkIndex)?.mac;
    if (subnet === undefined || mac === undefined || uplink.sources.includes(address)) return;
    const source = uplink.sources.find((own) => prefixContains(subnet.destination, own)) ?? uplink.sources[0];
    if (source) this.#socketOn(subnet.linkIndex, family).ask({ mac, source }, address);
  }

  stopProbing(): void {
    for (const { socket } of this.#sockets.values()) socket.close();
    this.#sockets.clear();
  }

  #socketOn(linkIndex: number, family: Family): ProbeSocket {
    const socket =
      this.#sockets.get(keyOf(linkIndex, family))?.socket ??
      this.netns.inside(() => new ProbeSocket(linkIndex, family));
    this.#sockets.set(keyOf(linkIndex, family), { linkIndex, socket });
    return socket;
  }

  #link(index: number): KernelLink | undefined {
    return this.sandbox.links?.links.find((link) => link.index === index);
  }

  #onLink(linkIndex: number, address: Address): NetworkAddress[] {
    return this.sandbox.attached
      .filter(({ uplink }) => uplink[familyOf(address)].links.some(({ index }) => index === linkIndex))
      .map(({ key }) => ({ network: key, address }));
  }
}

function keyOf(linkIndex: number, family: Family): string {
  return `${linkIndex} ${family}`;
}
