import { setTimeout } from 'node:timers/promises';
import { addAddress, deleteAddress } from '../../linux/rtnetlink/addresses';
import { listAddresses, LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import { familiesOf, isEstablished } from '../../model/api/bgp';
import { describeError } from '../../model/errors';
import type { MemberConfig, MemberState } from '../../model/gateway-protocol';
import { type Address, familyOf, hostPrefix } from '../../model/net/address';
import { linkAddresses } from '../link';
import { type Announcer, type AnnouncerContext, MAX_CATCH_UP_MS, RESTART_MS } from './announcer';
import { BgpSessions } from './bgp-sessions';
import type { BgpSettings } from './bgp-settings';
import { Bird } from './bird';
import { birdConfig, type BirdInputs } from './bird-config';
import type { BirdSession } from './bird-output';
import { PLACEHOLDER_VIP } from './keepalived-config';

/** The routers have withdrawn its routes long before. It only decides when BIRD is started anew. */
const UNRESPONSIVE_TIMEOUT_MS = 5000;
/** For the routers to stop using a route that was withdrawn. The gateway forwards meanwhile. */
const WITHDRAWAL_MS = 2000;

/** Keeps one BIRD running, which announces the shared addresses to the class's peers. */
export class BgpAnnouncer implements Announcer {
  readonly name = 'bgp';
  readonly #sessions: BgpSessions;
  #bird: Bird | undefined;
  #inputs: BirdInputs | undefined;
  #startedAtMs = -Infinity;
  #answeredAtMs = 0;
  /** Since when some session is established. Before that the gateway may have been cut off. */
  #connectedAtMs: number | undefined;
  #isAnnouncing = false;

  constructor(
    private readonly context: AnnouncerContext,
    private readonly settings: BgpSettings,
  ) {
    this.#sessions = new BgpSessions(settings, context.directory);
  }

  async sync(config: MemberConfig): Promise<MemberState> {
    const onLink = linkAddresses(this.context.netns);
    const sources = [...new Set([config.own, ...config.sources])];
    const peers = this.#sessions.peers(onLink.filter(({ address }) => sources.includes(address)));
    // Its backends' first replies must come to it, and not to the member that stood in for it.
    const hasNextHops = (config.nextHops[config.index ?? -1] ?? []).every((hop) =>
      onLink.some(({ address }) => address === hop),
    );
    if (this.#connectedAtMs !== undefined)
      this.#isAnnouncing ||=
        (hasNextHops && this.context.isCaughtUp(this.#connectedAtMs)) ||
        performance.now() - this.#connectedAtMs > MAX_CATCH_UP_MS;
    const announced = this.#isAnnouncing ? config.addresses : [];
    this.#accept(config.addresses);
    const sessionWith = await this.#run({
      peers: peers.filter(({ obstacle }) => !obstacle),
      sources,
      announced,
    });
    const sessions = peers.map((peer) => this.#sessions.judge(peer, sessionWith?.(peer.address)));
    if (sessions.some(isEstablished)) this.#connectedAtMs ??= performance.now();
    // A BIRD that is merely slow to answer still has its sessions.
    else if (sessionWith || !this.#bird) [this.#connectedAtMs, this.#isAnnouncing] = [undefined, false];
    const isTaken = (address: Address): boolean => familiesOf(sessions).includes(familyOf(address));
    return { sessions, announced: this.#isAnnouncing && sessionWith ? announced.filter(isTaken) : undefined };
  }

  isReady({ announced, sessions = [] }: MemberState): boolean {
    return announced !== undefined && sessions.every(({ state }) => state !== 'Connecting');
  }

  async stop(): Promise<void> {
    if (this.#inputs && this.#inputs.announced.length > 0) {
      await this.#run({ ...this.#inputs, announced: [] });
      await setTimeout(WITHDRAWAL_MS);
    }
    await this.#bird?.program.stop();
  }

  /** Gives nothing while BIRD doesn't run with these inputs. */
  async #run(inputs: BirdInputs): Promise<((peer: Address) => BirdSession) | undefined> {
    const { directory, log } = this.context;
    const [bird, config] = [this.#bird, birdConfig(this.settings, (this.#inputs = inputs))];
    if (bird === undefined) {
      if (performance.now() - this.#startedAtMs < RESTART_MS) return undefined;
      this.#startedAtMs = this.#answeredAtMs = performance.now();
      this.#bird = Bird.start(directory, config, log);
      return undefined;
    }
    try {
      if (bird.config !== config) await bird.reload(config);
      const sessions = await bird.sessions();
      this.#answeredAtMs = performance.now();
      return sessions;
    } catch (error) {
      const { exitReason } = bird.program;
      if (exitReason === undefined && performance.now() - this.#answeredAtMs < UNRESPONSIVE_TIMEOUT_MS)
        return undefined;
      log.error({ cause: exitReason ?? describeError(error) }, 'starting BIRD anew');
      await bird.program.kill();
      return (this.#bird = undefined);
    }
  }

  /** Puts the addresses on `lo`, so that every gateway answers ping and refuses ports. The fence keeps it from answering ARP. */
  #accept(addresses: readonly Address[]): void {
    const { netns } = this.context;
    const missing = new Set(addresses);
    for (const { address, linkIndex } of listAddresses(netns)) {
      if (linkIndex !== LOOPBACK_INDEX || address === PLACEHOLDER_VIP[familyOf(address)]) continue;
      if (!missing.delete(address)) deleteAddress(netns, linkIndex, hostPrefix(address));
    }
    for (const address of missing) addAddress(netns, LOOPBACK_INDEX, hostPrefix(address));
  }
}
