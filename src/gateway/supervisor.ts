import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../linux/netns';
import { deleteAddress } from '../linux/rtnetlink/addresses';
import { type KernelAddress, listAddresses, listLinks, LOOPBACK_INDEX } from '../linux/rtnetlink/links';
import type { Address } from '../model/net/address';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { describeError } from '../model/errors';
import type { VrrpConfig, VrrpState } from '../model/gateway-protocol';
import { isShared } from '../proxy/gateway/plan';
import type { Logger } from '../telemetry/log';
import { hasHeartbeat, loadFence } from './fence';
import { Keepalived } from './keepalived';
import { keepalivedConfig, TAKEOVER_GRACE_MS, PLACEHOLDER_VIP } from './keepalived-config';

/** The fence and the standby act long before this. It only decides when keepalived is started anew. */
const UNRESPONSIVE_TIMEOUT_MS = 2000;
/** On a loaded node it is slow to start, and would be no faster the next time. */
const START_TIMEOUT_MS = 60_000;
const RESTART_MS = 1000;
const FENCE_RETRY_MS = { first: 1000, longest: 60_000 };

/** Keeps one healthy keepalived running with the latest VRRP config. */
export class Supervisor {
  #keepalived: Keepalived | undefined;
  /** The addresses that the fence was last asked to cover. */
  #covered: readonly Address[] | undefined;
  /** False on a kernel without nftables. */
  #hasFence = false;
  /** Set while the fence doesn't cover them. */
  #fenceRetry: { readonly atMs: number; readonly delayMs: number } | undefined;
  #startedAtMs = -Infinity;
  #holdsSinceMs = Infinity;
  /** When keepalived is started anew, unless it is seen healthy first. */
  #deadlineMs = 0;

  constructor(
    private readonly netns: Netns,
    private readonly directory: string,
    private readonly log: Logger,
  ) {}

  /** Takes the next step towards the config, and says how things stand. */
  async sync(vrrp: VrrpConfig): Promise<VrrpState> {
    await this.#coverByFence(vrrp.addresses);
    const isEstablished = performance.now() - this.#holdsSinceMs > TAKEOVER_GRACE_MS;
    const config = keepalivedConfig(vrrp, { hasFence: this.#hasFence, isEstablished });
    const keepalived = this.#keepalived;
    if (keepalived === undefined) {
      this.#start(config);
      return {};
    }

    const { condition } = keepalived;
    const present = this.#keepalivedAddresses();
    const isMaster = present.some(isPlaceholderVip);
    const lacksHeartbeat = isMaster && this.#hasFence && !hasHeartbeat(this.netns);
    const nowMs = performance.now();
    this.#holdsSinceMs = isMaster ? Math.min(this.#holdsSinceMs, nowMs) : Infinity;
    if (condition === 'running' && !lacksHeartbeat) this.#deadlineMs = nowMs + UNRESPONSIVE_TIMEOUT_MS;
    else if (condition !== 'starting')
      this.#deadlineMs = Math.min(this.#deadlineMs, nowMs + UNRESPONSIVE_TIMEOUT_MS);
    if (keepalived.exitReason !== undefined || nowMs > this.#deadlineMs) {
      this.log.error({ cause: keepalived.exitReason ?? 'it does not respond' }, 'starting keepalived anew');
      await keepalived.kill();
      this.#release();
      return {};
    }
    if (condition !== 'running') return {};

    if (keepalived.config !== config) keepalived.reload(config);
    const held = present.flatMap((item) => (isPlaceholderVip(item) ? [] : item.address)).sort();
    return { orders: vrrp, held: isMaster && !lacksHeartbeat ? held : undefined };
  }

  /** Hands the addresses over. */
  async stop(): Promise<void> {
    await this.#keepalived?.stop();
    this.#release();
  }

  #start(config: string): void {
    if (performance.now() - this.#startedAtMs < RESTART_MS) return;
    // An earlier container may have left them, and keepalived removes only those that it is told of.
    this.#release();
    this.#startedAtMs = performance.now();
    this.#deadlineMs = this.#startedAtMs + START_TIMEOUT_MS;
    this.#keepalived = Keepalived.start(this.directory, config, this.log);
  }

  #release(): void {
    this.#keepalived = undefined;
    this.#holdsSinceMs = Infinity;
    for (const { address, linkIndex, prefixLength } of this.#keepalivedAddresses()) {
      deleteAddress(this.netns, linkIndex, { address, length: prefixLength });
    }
  }

  /** What keepalived has put on the links. */
  #keepalivedAddresses(): KernelAddress[] {
    const link = listLinks(this.netns).find(({ name }) => name === GATEWAY_INTERFACE);
    return listAddresses(this.netns).filter(
      (item) => isPlaceholderVip(item) || (item.linkIndex === link?.index && isShared(item)),
    );
  }

  async #coverByFence(addresses: readonly Address[]): Promise<void> {
    const retry = isDeepStrictEqual(this.#covered, addresses) ? this.#fenceRetry : { atMs: 0, delayMs: 0 };
    if (retry === undefined || performance.now() < retry.atMs) return;
    this.#covered = addresses;
    try {
      await loadFence(this.directory, addresses);
      // A holder has no heartbeat until it has been reloaded with the fence in its config.
      if (!this.#hasFence)
        this.#deadlineMs = Math.max(this.#deadlineMs, performance.now() + UNRESPONSIVE_TIMEOUT_MS);
      this.#hasFence = true;
      this.#fenceRetry = undefined;
      if (retry.delayMs > 0) this.log.info('loaded the fence');
    } catch (error) {
      const delayMs = Math.min(2 * retry.delayMs || FENCE_RETRY_MS.first, FENCE_RETRY_MS.longest);
      this.#fenceRetry = { atMs: performance.now() + delayMs, delayMs };
      if (retry.delayMs > 0) return;
      this.log.warn(
        { error: describeError(error) },
        'without the fence, a frozen gateway answers ARP and NDP beside the new holder',
      );
    }
  }
}

function isPlaceholderVip({ address, linkIndex }: KernelAddress): boolean {
  return linkIndex === LOOPBACK_INDEX && Object.values(PLACEHOLDER_VIP).includes(address);
}
