import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { readLines } from '../linux/socket-lines';
import { GATEWAY_SOCKET, type MemberState } from '../model/gateway-protocol';

/** The gateway's end of the socket. An agent that was replaced may still be connected beside the new one. */
export class ControlSocket {
  readonly #agents = new Set<Socket>();
  readonly #server = createServer((agent) => this.#accept(agent));
  #lastReport = '{}\n';

  constructor(private readonly onLine: (line: string) => void) {}

  async open(): Promise<void> {
    try {
      await once(this.#server.listen(GATEWAY_SOCKET), 'listening');
    } catch (cause) {
      throw new Error('listen for the agent; a network namespace has room for one gateway', { cause });
    }
  }

  report(state: MemberState): void {
    const line = `${JSON.stringify(state)}\n`;
    if (line !== this.#lastReport) for (const agent of this.#agents) agent.write(line);
    this.#lastReport = line;
  }

  close(): void {
    this.#server.close();
    for (const agent of this.#agents) agent.destroy();
  }

  #accept(agent: Socket): void {
    this.#agents.add(agent);
    agent.on('close', () => this.#agents.delete(agent)).write(this.#lastReport);
    readLines(agent, this.onLine);
  }
}
