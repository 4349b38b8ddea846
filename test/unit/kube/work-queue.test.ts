import { runTogether, untilAborted } from '../../../src/kube/loops';
import { WorkQueue } from '../../../src/kube/work-queue';
import { background, metric, testTelemetry } from '../../support/daemon';

let telemetry, queue, calls;
beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick', 'setImmediate'] });
  telemetry = testTelemetry();
  queue = new WorkQueue(telemetry, { name: 'test', concurrency: 2, backoff: { firstMs: 100, maxMs: 400 } });
  calls = [];
});
afterEach(() => jest.useRealTimers());

const settle = () => new Promise(setImmediate);
const keys = () => calls.map((call) => call.key);
const start = () =>
  background((signal) =>
    queue.run((key) => new Promise((finish, fail) => calls.push({ key, finish, fail })), signal),
  );

test('a key is reconciled with no timer, once however often it was added, and never twice at a time', async () => {
  start();
  ['a', 'a', 'a'].forEach((key) => queue.add(key));
  await settle();
  ['a', 'a'].forEach((key) => queue.add(key));
  await settle();
  expect(keys()).toEqual(['a']);
  calls[0].finish();
  await settle();
  calls[1].finish();
  await settle();
  expect(keys()).toEqual(['a', 'a']);
});

test('keys wait their turn beyond the concurrency, and show as depth', async () => {
  start();
  ['a', 'b', 'c', 'd'].forEach((key) => queue.add(key));
  await settle();
  expect(await telemetry.metrics.render()).toContain('byway_queue_depth{queue="test"} 2');
  calls[1].finish();
  await settle();
  expect(keys()).toEqual(['a', 'b', 'c']);
});

test('a failing key is retried ever more slowly up to a limit, and afresh after a success', async () => {
  start();
  queue.add('a');
  async function expectRetryWithin(ceilingMs) {
    await settle();
    const count = calls.length;
    calls.at(-1).fail(new Error('no'));
    await settle();
    await jest.advanceTimersByTimeAsync(ceilingMs / 2 - 1);
    expect(calls).toHaveLength(count);
    await jest.advanceTimersByTimeAsync(ceilingMs / 2 + 1);
    expect(calls).toHaveLength(count + 1);
  }
  for (const ceilingMs of [100, 200, 400, 400]) await expectRetryWithin(ceilingMs);
  calls.at(-1).finish();
  queue.add('a');
  await expectRetryWithin(100);
  expect(await metric(telemetry, 'byway_sync_failures_total')).toBe(5);
});

test('of several delays for one key, the shortest holds', async () => {
  start();
  [500, 100, 300].forEach((delayMs) => queue.addAfter('a', delayMs));
  await jest.advanceTimersByTimeAsync(100);
  calls[0].finish();
  await jest.advanceTimersByTimeAsync(1000);
  expect(keys()).toEqual(['a']);
});

test('stopping waits for work in hand, and what was cut short is done in the next run', async () => {
  const stop = start();
  queue.add('a');
  await settle();
  const stopped = jest.fn();
  stop().then(stopped);
  queue.add('b');
  await settle();
  expect(stopped).not.toHaveBeenCalled();
  calls[0].fail(new Error('aborted'));
  await settle();
  expect([stopped.mock.calls.length, keys()]).toEqual([1, ['a']]);
  start();
  await settle();
  expect(keys()).toEqual(['a', 'b', 'a']);
});

test('a loop that fails stops those that run with it before its error is thrown', async () => {
  const ended = jest.fn();
  const loops = [
    (signal) => untilAborted(signal).then(settle).then(ended),
    () => Promise.reject(new Error('broken')),
  ];
  await expect(runTogether(new AbortController().signal, loops)).rejects.toThrow('broken');
  expect(ended).toHaveBeenCalled();
});
