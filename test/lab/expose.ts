import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { allowing } from '../support/slowdown';
import { LAB_ENV } from './command';
import type { Machine } from './machine';

/** Returns a port of the test process's 127.0.0.1 that leads to an address in the machine's network. */
export async function expose(machine: Machine, host: string, port: number): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port: localPort } = server.address() as AddressInfo;
  const [command, ...args] = machine.enter([process.execPath, join(__dirname, 'relay.js'), host, `${port}`]);
  const relay = spawn(command!, args, {
    env: LAB_ENV,
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  relay.send('listener', server);
  await once(relay, 'message', { signal: AbortSignal.timeout(allowing(60_000)) });
  relay.disconnect();
  relay.unref();
  server.close();
  return localPort;
}
