import { isDeepStrictEqual } from 'node:util';
import { deleteAddress } from '../../linux/rtnetlink/addresses';
import { type KernelAddress, listAddresses, LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import { describeError } from '../../model/errors';
import type { MemberConfig, MemberState } from '../../model/gateway-protocol';
import { isShared } from '../../proxy/gateway/plan';
import { gatewayLink } from '../link';
import { type Announcer, type AnnouncerContext, MAX_CATCH_UP_MS, RESTART_MS } from './announcer';
import { hasHeartbeat, loadFence } from './fence';
import type { Fenced } from './fence-rules';
import { Keepalived } from './keepalived';
import { keepalivedConfig, PLACEHOLDER_VIP } from './keepalived-config';

/** The fence and the standby act long before this. It only decides when keepalived is started anew. */
const UNRESPONSIVE_TIMEOUT_MS = 2000;
/** On a loaded node it is slow to start, and would be no faster the next time. */
const START_TIMEOUT_MS = 60_000;
const FENCE_RETRY_MS = { first: 1000, longest: 60_000 };

/** Keeps one healthy keepalived running with the latest config. */
export class VrrpAnnouncer implements Announcer {
  readonly name = 'keepalived';
  #keepalived: Keepalived | undefined;
  /** What the fence was last asked to cover. */
  #covered: Fenced | undefined;
  /** False on a kernel without nftables. */
  #hasFence = false;
  /** Set while the fence doesn't cover them. */
  #fenceRetry: { readonly atMs: number; readonly delayMs: number } | undefined;
  #startedAtMs = -Infinity;
  #configuredAtMs: number | undefined;
  /** When keepalived is started anew, unless it is seen healthy first. */
  #deadlineMs = 0;

  constructor(private readonly context: AnnouncerContext) {}

  async sync(vrrp: MemberConfig): Promise<MemberState> {
    await this.#coverByFence(vrrp);
    const config = keepalivedConfig(vrrp, { hasFence: this.#hasFence });
    const keepalived = this.#keepalived;
    if (keepalived === undefined) {
      this.#start(config);
      return {};
    }

    const { condition } = keepalived;
    const present = this.#keepalivedAddresses();
    const isMaster = present.some(isPlaceholderVip);
    const lacksHeartbeat = isMaster && this.#hasFence && !hasHeartbeat(this.context.netns);
    const nowMs = performance.now();
    if (condition === 'running' && !lacksHeartbeat) this.#deadlineMs = nowMs + UNRESPONSIVE_TIMEOUT_MS;
    else if (condition !== 'starting')
      this.#deadlineMs = Math.min(this.#deadlineMs, nowMs + UNRESPONSIVE_TIMEOUT_MS);
    if (keepalived.program.exitReason !== undefined || nowMs > this.#deadlineMs) {
      this.context.log.error(
        { cause: keepalived.program.exitReason ?? 'it does not respond' },
        'starting keepalived anew',
      );
      await keepalived.program.kill();
      this.#release();
      return {};
    }
    if (condition !== 'running') return {};

    if (keepalived.config !== config) keepalived.reload(config);
    const others = [...Object.values(PLACEHOLDER_VIP), ...vrrp.nextHops.flat()];
    const held = present.flatMap(({ address }) => (others.includes(address) ? [] : address)).sort();
    return { orders: vrrp, held: isMaster && !lacksHeartbeat ? held : undefined };
  }

  isReady({ orders }: MemberState): boolean {
    return orders !== undefined;
  }

  async stop(): Promise<void> {
    await this.#keepalived?.program.stop();
    this.#release();
  }

  #start(config: string): void {
    const nowMs = performance.now();
    // An earlier container may have left them, and keepalived removes only those that it is told of.
    this.#release();
    const sinceMs = (this.#configuredAtMs ??= nowMs);
    if (nowMs - this.#startedAtMs < RESTART_MS) return;
    if (!this.context.isCaughtUp(sinceMs) && nowMs - sinceMs < MAX_CATCH_UP_MS) return;
    this.#startedAtMs = nowMs;
    this.#deadlineMs = this.#startedAtMs + START_TIMEOUT_MS;
    this.#keepalived = Keepalived.start(this.context.directory, config, this.context.log);
  }

  #release(): void {
    this.#keepalived = undefined;
    for (const { address, linkIndex, prefixLength } of this.#keepalivedAddresses()) {
      deleteAddress(this.context.netns, linkIndex, { address, length: prefixLength });
    }
  }

  /** What keepalived has put on the links. */
  #keepalivedAddresses(): KernelAddress[] {
    const link = gatewayLink(this.context.netns);
    return listAddresses(this.context.netns).filter(
      (item) => isPlaceholderVip(item) || (item.linkIndex === link?.index && isShared(item)),
    );
  }

  async #coverByFence({ routerID, addresses, nextHops }: Fenced): Promise<void> {
    const fenced = { routerID, addresses, nextHops };
    const retry = isDeepStrictEqual(this.#covered, fenced) ? this.#fenceRetry : { atMs: 0, delayMs: 0 };
    if (retry === undefined || performance.now() < retry.atMs) return;
    this.#covered = fenced;
    try {
      await loadFence(this.context.directory, fenced);
      // A holder has no heartbeat until it has been reloaded with the fence in its config.
      if (!this.#hasFence)
        this.#deadlineMs = Math.max(this.#deadlineMs, performance.now() + UNRESPONSIVE_TIMEOUT_MS);
      this.#hasFence = true;
      this.#fenceRetry = undefined;
      if (retry.delayMs > 0) this.context.log.info('loaded the fence');
    } catch (error) {
      const delayMs = Math.min(2 * retry.delayMs || FENCE_RETRY_MS.first, FENCE_RETRY_MS.longest);
      this.#fenceRetry = { atMs: performance.now() + delayMs, delayMs };
      if (retry.delayMs > 0) return;
      this.context.log.warn(
        { error: describeError(error) },
        'without the fence, a frozen gateway answers ARP and NDP beside the new holder',
      );
    }
  }
}

function isPlaceholderVip({ address, linkIndex }: KernelAddress): boolean {
  return linkIndex === LOOPBACK_INDEX && Object.values(PLACEHOLDER_VIP).includes(address);
}
