import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { runAgent } from '../../../src/agent/agent';
import { checkSocketPath } from '../../../src/agent/socket/server';
import { StateLayout } from '../../../src/state/layout';

const scratch = mkdtempSync(`${tmpdir()}/byway-socket-`);
afterAll(() => rmSync(scratch, { recursive: true }));

const LONGEST = `${scratch}/`.padEnd(107 - '/agent.sock'.length, 'x');

test('the longest state directory that is taken has room for the socket', async () => {
  const layout = new StateLayout(LONGEST);
  checkSocketPath(layout);
  mkdirSync(layout.root);
  const server = createServer().listen(layout.agentSocket);
  await once(server, 'listening');
  const isThere = existsSync(layout.agentSocket);
  await once(server.close(), 'close');
  expect(isThere).toBe(true);
});

test.each([
  ['one more letter', `${LONGEST}x`],
  ['a letter of two bytes', `${LONGEST.slice(0, -1)}é`],
])('with %s the agent names the cause, and writes nothing', async (_, stateDir) => {
  const daemon = { readiness: new Map() };
  await expect(runAgent(daemon, { stateDir }, AbortSignal.abort())).rejects.toThrow(
    `--state-dir is too long: the socket ${stateDir}/agent.sock has 108 bytes, and the kernel takes 107`,
  );
  expect(existsSync(stateDir)).toBe(false);
});
