import { connect, type TLSSocket } from 'node:tls';
import { readLines } from '../../linux/socket-lines';
import { REPLICATION_PORT } from '../../model/api/balancer';
import { parseLine, type Replica } from '../../model/gateway-protocol';
import { type Address, formatAddress } from '../../model/net/address';
import type { Logger } from '../../telemetry/log';
import { type MemberKey, TLS_OPTIONS } from './keys';
import { type Heartbeat, type ReplicationMessage, replicationMessage } from './messages';

/** After this long without a byte, a member is taken to be gone. */
export const SILENCE_MS = 3000;
/** A little over TCP's first retransmission. */
const CONNECT_MS = 1200;
const RETRY_MS = 200;
/** More than two clocks move apart between two heartbeats. */
const DRIFT_MS = 0.5;

/** Receives one other member's state, and connects again whenever that ends. */
export class Subscription {
  /** Its latest, while all its state is here and this gateway keeps up with it. */
  heartbeat: Heartbeat | undefined;
  /** Up to this moment, it has had this gateway's state. Absent if it never has. */
  acknowledgedMs: number | undefined;
  /** Up to this moment, whatever state it could give is here. */
  settledAtMs = -Infinity;
  #socket: TLSSocket | undefined;
  #retryAtMs = 0;
  /** Our clock less its own, by the heartbeats that came soonest. */
  #offsetMs = Infinity;

  constructor(
    readonly replica: Replica,
    private readonly key: MemberKey,
    private readonly receive: (message: ReplicationMessage, from: Subscription) => void,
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
    this.#offsetMs = Infinity;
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
      this.receive(message, this);
      if (message.synced) this.log.info({ member }, "received a member's state");
      isSynced ||= message.synced === true;
      if (isSynced && message.heartbeat) this.#hear(message.heartbeat);
    });
  }

  close(): void {
    this.#socket?.destroy();
  }

  #hear(heartbeat: Heartbeat): void {
    const nowMs = performance.now();
    this.#offsetMs = Math.min(this.#offsetMs + DRIFT_MS, nowMs - heartbeat.sentAtMs);
    this.settledAtMs = Math.max(this.settledAtMs, heartbeat.sentAtMs + this.#offsetMs);
    this.heartbeat = nowMs - this.settledAtMs < SILENCE_MS ? heartbeat : undefined;
    this.acknowledgedMs = heartbeat.received[this.key.publicKey] ?? this.acknowledgedMs;
  }
}
