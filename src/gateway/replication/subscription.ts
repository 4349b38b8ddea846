import { connect, type TLSSocket } from 'node:tls';
import { readLines } from '../../linux/socket-lines';
import { REPLICATION_PORT } from '../../model/api/balancer';
import { parseLine, type Replica } from '../../model/gateway-protocol';
import { type Address, formatAddress } from '../../model/net/address';
import type { Logger } from '../../telemetry/log';
import { type MemberKey, TLS_OPTIONS } from './keys';
import { type Heartbeat, replicationMessage, type Send } from './messages';

/** After this long without a byte, a member is taken to be gone. */
export const SILENCE_MS = 3000;
/** A little over TCP's first retransmission. */
const CONNECT_MS = 1200;
const RETRY_MS = 200;

/** Receives one other member's state, and connects again whenever that ends. */
export class Subscription {
  /** Its latest, while all its state is here. */
  heartbeat: Heartbeat | undefined;
  /** Up to this moment, whatever state it could give is here. */
  settledAtMs = -Infinity;
  #socket: TLSSocket | undefined;
  #retryAtMs = 0;

  constructor(
    readonly replica: Replica,
    private readonly key: MemberKey,
    private readonly receive: Send,
    private readonly log: Logger,
  ) {}

  keepOpen(own: Address): void {
    if (this.#socket || performance.now() < this.#retryAtMs) return;
    const [beganMs, member] = [performance.now(), formatAddress(this.replica.address)];
    const options = { host: member, port: REPLICATION_PORT, localAddress: formatAddress(own) };
    const socket = (this.#socket = connect({
      ...options,
      ...TLS_OPTIONS,
      pskCallback: () => ({ identity: this.key.publicKey, psk: this.key.secretWith(this.replica.publicKey) }),
      checkServerIdentity: () => undefined,
    }));
    // One that answers and then refuses has state to give, but has yet to be told of this gateway.
    let [isAlive, isSynced] = [false, false];
    socket
      .setTimeout(CONNECT_MS)
      .on('connect', () => (isAlive = Boolean(socket.setTimeout(SILENCE_MS))))
      .on('timeout', () => {
        isAlive = false;
        socket.destroy();
      })
      .on('close', () => {
        if (isSynced) this.log.info({ member }, "no longer receiving a member's state");
        if (!isAlive) this.settledAtMs = Math.max(this.settledAtMs, beganMs);
        [this.#socket, this.heartbeat, this.#retryAtMs] = [
          undefined,
          undefined,
          performance.now() + RETRY_MS,
        ];
      });
    readLines(socket, (line) => {
      const message = parseLine(replicationMessage, line) ?? {};
      this.receive(message);
      if (message.synced) this.log.info({ member }, "received a member's state");
      isSynced ||= message.synced === true;
      if (isSynced && message.heartbeat)
        [this.heartbeat, this.settledAtMs] = [message.heartbeat, performance.now()];
    });
  }

  close(): void {
    this.#socket?.destroy();
  }
}
