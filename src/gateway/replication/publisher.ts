import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import { REPLICATION_PORT } from '../../model/api/balancer';
import { describeError } from '../../model/errors';
import type { Replica } from '../../model/gateway-protocol';
import { type Address, formatAddress, parseAddress } from '../../model/net/address';
import type { Logger } from '../../telemetry/log';
import { type MemberKey, TLS_OPTIONS } from './keys';
import type { ReplicationMessage, Subscriber } from './messages';
import { SILENCE_MS } from './subscription';

/** About 100,000 changes. A subscriber that is further behind starts anew. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;
const DRAIN_POLL_MS = 5;

/** Sends this gateway's state to the members that connect, and to nobody else. It reads nothing from them. */
export class Publisher {
  readonly #server: Server;
  /** By public key. */
  readonly #subscribers = new Map<string, TLSSocket>();
  #replicas: readonly Replica[] = [];
  #isListening = false;

  /** `sendAll` gives a new subscriber all that there is. */
  constructor(
    key: MemberKey,
    private readonly sendAll: (subscriber: Subscriber) => Promise<void>,
    private readonly log: Logger,
  ) {
    const pskCallback = (socket: TLSSocket, identity: string): Buffer | null =>
      this.#replicaAt(socket)?.publicKey === identity ? key.secretWith(identity) : null;
    this.#server = createServer({ ...TLS_OPTIONS, pskCallback, handshakeTimeout: SILENCE_MS, noDelay: true })
      .on('connection', (socket: Socket) => this.#replicaAt(socket) ?? socket.destroy())
      .on('tlsClientError', (_error, socket) => socket.destroy())
      .on('secureConnection', (socket) => this.#accept(socket))
      // The link may lack its address for a while.
      .on('error', () => (this.#isListening = this.#server.listening));
  }

  configure(own: Address, replicas: readonly Replica[]): void {
    this.#replicas = replicas;
    for (const [publicKey, socket] of this.#subscribers)
      if (this.#replicaAt(socket)?.publicKey !== publicKey) socket.destroy();
    if (!this.#isListening) this.#server.listen(REPLICATION_PORT, formatAddress(own));
    this.#isListening = true;
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.size > 0;
  }

  send(message: ReplicationMessage): void {
    if (this.hasSubscribers) write([...this.#subscribers.values()], message);
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#subscribers.values()) socket.destroy();
  }

  #replicaAt({ remoteAddress = '' }: Socket): Replica | undefined {
    return this.#replicas.find(({ address }) => address === parseAddress(remoteAddress));
  }

  #accept(socket: TLSSocket): void {
    const publicKey = this.#replicaAt(socket)?.publicKey ?? '';
    this.#subscribers.get(publicKey)?.destroy();
    this.#subscribers.set(publicKey, socket);
    socket
      .on('error', () => socket.destroy())
      .on('close', () => this.#subscribers.get(publicKey) === socket && this.#subscribers.delete(publicKey))
      .resume();
    const drained = async (): Promise<void> => {
      while (socket.writableNeedDrain && !socket.destroyed) await setTimeout(DRAIN_POLL_MS);
      if (socket.destroyed) throw new Error('it has gone');
    };
    this.sendAll({ send: (message) => write([socket], message), drained }).catch((error: unknown) => {
      this.log.warn({ error: describeError(error) }, "can't give a member this gateway's state");
      socket.destroy();
    });
  }
}

function write(sockets: readonly TLSSocket[], message: ReplicationMessage): void {
  const line = `${JSON.stringify(message)}\n`;
  for (const socket of sockets) {
    if (socket.writableLength > MAX_BACKLOG_BYTES) socket.destroy();
    else if (socket.writable) socket.write(line);
  }
}
