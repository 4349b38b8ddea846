import { connect, type Socket } from 'node:net';
import type { Netns } from '../../linux/netns';
import { readLines } from '../../linux/socket-lines';
import {
  GATEWAY_SOCKET,
  parseMemberState,
  type MemberConfig,
  type MemberState,
} from '../../model/gateway-protocol';

/** Far more than the state of a balancer with thousands of addresses. */
const MAX_LINE_BYTES = 1 << 20;

/** The agent's end of one gateway's socket. It closes when the gateway ends, and so keeps no dead pod's namespace. */
export class GatewayClient {
  /** Absent until the gateway has spoken. */
  state: MemberState | undefined;
  readonly #socket: Socket;
  #sent = '';

  /** `onChange` is also called when the connection ends, or can't be made. */
  constructor(netns: Netns, onChange: () => void) {
    const socket = (this.#socket = netns.inside(() => connect(GATEWAY_SOCKET)));
    let readBytes = 0;
    socket.on('data', () => socket.bytesRead - readBytes > MAX_LINE_BYTES && socket.destroy());
    socket.on('close', onChange);
    readLines(socket, (line) => {
      readBytes = socket.bytesRead;
      this.state = parseMemberState(line) ?? {};
      onChange();
    });
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  configure(config: MemberConfig): void {
    const line = `${JSON.stringify(config)}\n`;
    if (line !== this.#sent) this.#socket.write(line);
    this.#sent = line;
  }

  close(): void {
    this.#socket.destroy();
  }
}
