/** Faults that must not end one of the agent's loops, and with it the agent. */
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LinkWatcher } from '../../../src/agent/pods/links/watcher';
import { PluginSocket } from '../../../src/agent/socket/server';
import { StateLayout } from '../../../src/state/layout';
import { eventually } from '../../support/eventually';

const scratch = mkdtempSync(`${tmpdir()}/byway-loops-`);
afterAll(() => rmSync(scratch, { recursive: true }));

async function whileRunning(part, work) {
  const stop = new AbortController();
  await Promise.all([part.run(stop.signal), work().finally(() => stop.abort())]);
}

test('a subscription to links that fails is tried again', async () => {
  const subscribeToLinks = jest.fn(() => {
    throw new Error('too many open files');
  });
  const watcher = new LinkWatcher(
    { log: { warn: jest.fn() } },
    { onChange: jest.fn() },
    { netns: { subscribeToLinks } },
  );
  await whileRunning(watcher, () =>
    eventually(() => expect(subscribeToLinks.mock.calls.length).toBeGreaterThan(4)),
  );
});

test("a socket that can't be made at first is made once it can", async () => {
  const layout = new StateLayout(join(scratch, 'state'));
  writeFileSync(layout.root, '');
  const context = {
    layout,
    log: { warn: jest.fn() },
    readiness: new Map(),
    caches: { pods: { onChange: jest.fn() }, attachments: { onChange: jest.fn() } },
    metrics: { histogram: jest.fn(), counter: () => ({ inc: jest.fn() }) },
  };
  const socket = new PluginSocket(context, {}, { tryFlush: jest.fn() }, { setProblem: jest.fn() });
  await whileRunning(socket, async () => {
    await eventually(() => expect(context.log.warn).toHaveBeenCalled());
    expect(context.readiness.get('socket')).toBeUndefined();
    rmSync(layout.root);
    await eventually(() => expect(context.readiness.get('socket')).toBe(true));
    expect(statSync(layout.agentSocket).isSocket()).toBe(true);
  });
});
