import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../linux/netns';
import { deleteAddress } from '../linux/rtnetlink/addresses';
import { type KernelAddress, listAddresses, listLinks, LOOPBACK_INDEX } from '../linux/rtnetlink/links';
import type { Address } from '../model/address';
import { GATEWAY_INTERFACE } from '../model/balancer';
import { describeError } from '../model/errors';
import type { GatewayOrders, GatewayState } from '../model/gateway-channel';
import { isShared } from '../proxy/balancing/plan';
import type { Logger } from '../telemetry/log';
import { hasPulse, loadFence } from './fence';
import { Keepalived } from './keepalived';
import { keepalivedConfig, TOKEN } from './keepalived-config';

/** The fence and the standby act long before this. It only decides when keepalived is started anew. */
const PATIENCE_MS = 2000;
const RESTART_MS = 1000;

/** Keeps one healthy keepalived running with the latest orders. */
export class Supervisor {
  #keepalived: Keepalived | undefined;
  /** The addresses that the fence was last asked to cover. */
  #covered: readonly Address[] | undefined;
  /** False on a kernel without nftables. */
  #hasFence = false;
  #startedAtMs = -Infinity;
  #healthyAtMs = 0;

  constructor(
    private readonly netns: Netns,
    private readonly directory: string,
    private readonly log: Logger,
  ) {}

  /** Takes the next step towards the orders, and says how things stand. */
  async tend(orders: GatewayOrders): Promise<GatewayState> {
    await this.#coverByFence(orders.addresses);
    const config = keepalivedConfig(orders, this.#hasFence);
    const keepalived = this.#keepalived;
    if (keepalived === undefined) {
      this.#start(config);
      return {};
    }

    const { condition } = keepalived;
    const claimed = this.#claimed();
    const hasToken = claimed.some(isToken);
    const isMute = hasToken && this.#hasFence && !hasPulse(this.netns);
    if (condition === 'running' && !isMute) this.#healthyAtMs = performance.now();
    if (keepalived.ending !== undefined || performance.now() - this.#healthyAtMs > PATIENCE_MS) {
      this.log.error({ cause: keepalived.ending ?? 'it does not respond' }, 'starting keepalived anew');
      await keepalived.kill();
      this.#release();
      return {};
    }
    if (condition !== 'running') return {};

    if (keepalived.config !== config) keepalived.reload(config);
    const held = claimed.flatMap((item) => (isToken(item) ? [] : item.address)).sort();
    return { orders, held: hasToken && !isMute ? held : undefined };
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
    this.#startedAtMs = this.#healthyAtMs = performance.now();
    this.#keepalived = Keepalived.start(this.directory, config, this.log);
  }

  #release(): void {
    this.#keepalived = undefined;
    for (const { address, linkIndex, prefixLength } of this.#claimed()) {
      deleteAddress(this.netns, linkIndex, { address, length: prefixLength });
    }
  }

  /** What keepalived has put on the links. */
  #claimed(): KernelAddress[] {
    const link = listLinks(this.netns).find(({ name }) => name === GATEWAY_INTERFACE);
    return listAddresses(this.netns).filter(
      (item) => isToken(item) || (item.linkIndex === link?.index && isShared(item)),
    );
  }

  async #coverByFence(addresses: readonly Address[]): Promise<void> {
    if (isDeepStrictEqual(this.#covered, addresses)) return;
    this.#covered = addresses;
    try {
      await loadFence(this.directory, addresses);
      this.#hasFence = true;
    } catch (error) {
      this.log.warn(
        { error: describeError(error) },
        'without the fence, a frozen gateway answers ARP and NDP beside the new holder',
      );
    }
  }
}

function isToken({ address, linkIndex }: KernelAddress): boolean {
  return linkIndex === LOOPBACK_INDEX && Object.values(TOKEN).includes(address);
}
