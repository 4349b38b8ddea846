import { Informer } from '../../../src/kube/informer';
import { Resources } from '../../../src/kube/resources';
import { background, testDaemon } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { startScriptedServer } from './scripted-server';

let server, stop, informer, changes, logs;
beforeEach(async () => (server = await startScriptedServer()));
afterEach(async () => {
  await stop();
  server.stop();
});

const object = (name, version, value, uid = name) => ({
  metadata: { name, uid, resourceVersion: `${version}` },
  value,
});
const page = (version, items, next = undefined) => ({
  metadata: { resourceVersion: `${version}`, continue: next },
  items,
});
const problemIn = (ms) => informer.health.problem(performance.now() + ms);
const soon = (check) => eventually(check, { intervalMs: 5 });
const expectChanges = (...expected) => soon(() => expect(changes).toEqual(expected));

async function start(options = {}) {
  const trim = ({ value }) => ({ value: value.trim() });
  const daemon = await testDaemon(server.kubeconfig());
  logs = daemon.logs;
  informer = new Informer(daemon, {
    resource: Resources.nodes,
    trim,
    ...options,
  });
  changes = [];
  informer.onChange((before, after, key) =>
    changes.push(`${key}: ${before?.value ?? '-'} > ${after?.value ?? '-'}`),
  );
  stop = background((signal) => informer.run(signal));
}

/** Resolves to the watch that follows a list of `a` and `b` at version 10. */
async function startSynced(options = {}) {
  await start(options);
  (await server.next()).json(page(10, [object('a', 1, 'A'), object('b', 2, 'B')]));
  await informer.synced;
  changes.length = 0;
  return server.next();
}

test('lists in pages, shows nothing of a list that failed midway, then watches from its version', async () => {
  await start({ labelSelector: 'a=b' });
  (await server.next()).json(page(5, [object('gone', 1, 'G')], 'old'));
  (await server.next()).json({ reason: 'Expired' }, 410);
  const first = await server.next();
  expect(first.query).toEqual({ labelSelector: 'a=b', limit: '250' });
  first.json(page(10, [object('a', 1, 'A')], 'more'));
  const second = await server.next();
  expect([second.query.continue, informer.size]).toEqual(['more', 0]);
  second.json(page(10, [object('b', 2, 'B')]));

  const watch = await server.next();
  expect(watch.query).toMatchObject({
    watch: 'true',
    allowWatchBookmarks: 'true',
    resourceVersion: '10',
    labelSelector: 'a=b',
  });
  expect(watch.port).toBe(second.port);
  expect(changes).toEqual(['a: - > A', 'b: - > B']);
});

test.each([
  ['a reset', (watch) => watch.reset()],
  ['a clean end', (watch) => watch.response.end()],
  ['an end in mid-line', (watch) => watch.response.end('{"type":"DELE')],
  ['a line that is no JSON', (watch) => watch.response.write('<html>\n')],
  ['an error event', (watch) => watch.event('ERROR', { code: 500 })],
  ['silence', () => undefined],
])('after %s it resumes from the last bookmark, and forgets nothing', async (_name, fault) => {
  const watch = await startSynced({ idleTimeoutMs: 500 });
  watch.event('BOOKMARK', { metadata: { resourceVersion: '20' } });
  watch.event('MODIFIED', object('a', 21, 'A2'));
  watch.event('BOOKMARK', { metadata: { resourceVersion: '30' } });
  await expectChanges('a: A > A2');
  fault(watch);
  expect((await server.next()).query).toMatchObject({ watch: 'true', resourceVersion: '30' });
  expect(informer.size).toBe(2);
});

test('a watch that is accepted and then silent is a failure, until a short one brings news', async () => {
  const first = await startSynced({ idleTimeoutMs: 500 });
  expect(Number(first.query.timeoutSeconds)).toBeGreaterThanOrEqual(20);
  first.response.flushHeaders();
  const second = await server.next();
  expect(logs).toMatchObject([{ level: 'warn', error: expect.stringContaining('no answer for 0.5 s') }]);
  expect(second.query.timeoutSeconds).toBe('2');
  second.response.flushHeaders();
  const third = await server.next();
  expect(problemIn(10_000)).toBe('cannot watch nodes: no answer for 0.5 s');
  third.event('BOOKMARK', { metadata: { resourceVersion: '20' } });
  await soon(() => expect(problemIn(10_000)).toBeUndefined());
  expect(problemIn(60_000)).toBe('the API server sends nothing');
});

test.each([
  ['a 500', (watch) => watch.json({ message: 'broken' }, 500), 'cannot watch nodes: broken'],
  ['a 429', (watch) => watch.json({}, 429), 'status 429'],
  ['no answer', () => undefined, 'no answer for 0.5 s'],
  ['an empty 200', (watch) => watch.response.end(), 'ended at once'],
  ['a web page', (watch) => watch.response.end('<html>'), 'ends in mid-line'],
  ['a list', (watch) => watch.response.end(`${JSON.stringify(page(11, []))}\n`), 'not a stream of events'],
])('%s to a watch is a problem only if it lasts', async (_name, fault, cause) => {
  fault(await startSynced({ idleTimeoutMs: 500 }));
  await server.next();
  expect([problemIn(0), informer.size]).toEqual([undefined, 2]);
  expect(problemIn(10_000)).toContain(cause);
});

test.each([
  ['an empty body', ''],
  ['a web page', '<html>'],
  ['half a list', '{"metadata":{"resourceVersion":"50"},"items":['],
  ['an empty object', '{}'],
  ['null', 'null'],
  ['a Status', '{"kind":"Status","metadata":{},"status":"Success"}'],
  ['a list without a version', '{"metadata":{},"items":[]}'],
  ['a list without items', '{"metadata":{"resourceVersion":"50"}}'],
])('a 200 with %s is not taken for an empty list', async (_name, body) => {
  (await startSynced({ optional: true })).event('ERROR', { code: 410 });
  (await server.next()).response.end(body);
  expect((await server.next()).query.watch).toBeUndefined();
  expect(changes).toEqual([]);
  expect(problemIn(10_000)).toContain('gave an unreadable answer');
});

test.each([
  ['a 410 event', (watch) => watch.event('ERROR', { code: 410, reason: 'Expired' })],
  ['a 410 answer', (watch) => watch.json({ reason: 'Expired' }, 410)],
  [
    'a restored etcd',
    (watch) => watch.json({ details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }, 504),
  ],
])('after %s it lists again, and reports only the differences', async (_name, fault) => {
  const watch = await startSynced();
  const unchanged = informer.get('a');
  fault(watch);
  (await server.next()).json('unavailable', 503);
  const list = await server.next();
  expect([list.query.watch, informer.size]).toEqual([undefined, 2]);
  list.json(page(50, [object('a', 40, ' A '), object('c', 41, 'C')]));
  await expectChanges('c: - > C', 'b: B > -');
  expect(informer.get('a')).toBe(unchanged);
});

test('an object that was deleted and made again while we were away counts as changed', async () => {
  (await startSynced()).event('ERROR', { code: 410 });
  (await server.next()).json(page(50, [object('a', 40, 'A', 'new-uid'), object('b', 2, 'B')]));
  await expectChanges('a: A > A');
});

test('a 429 is not asked again before its Retry-After', async () => {
  const watch = await startSynced();
  watch.json({ reason: 'TooManyRequests' }, 429, { 'Retry-After': '1' });
  expect((await server.next()).atMs - watch.atMs).toBeGreaterThanOrEqual(1000);
});

test('an event may arrive in pieces that split a character', async () => {
  const watch = await startSynced();
  const line = Buffer.from(`${JSON.stringify({ type: 'ADDED', object: object('c', 11, 'é') })}\n`);
  for (const byte of line)
    await new Promise((resolve) => watch.response.write(Buffer.of(byte), () => setImmediate(resolve)));
  await expectChanges('c: - > é');
});

test("an object that can't be trimmed hurts no other", async () => {
  const watch = await startSynced();
  watch.event('ADDED', object('bad', 11, null));
  watch.event('ADDED', object('c', 12, 'C'));
  await expectChanges('c: - > C');
});

test('news older than our own write or deletion is ignored, and later news is not', async () => {
  const watch = await startSynced();
  informer.wrote(object('a', 13, 'ours'));
  informer.deleted({ name: 'b', uid: 'b' });
  watch.event('MODIFIED', object('a', 11, 'older'));
  watch.event('MODIFIED', object('b', 12, 'older'));
  watch.event('MODIFIED', object('a', 13, 'ours'));
  watch.event('DELETED', object('b', 14, 'older'));
  watch.event('ADDED', object('b', 15, 'again', 'new-uid'));
  watch.event('MODIFIED', object('a', 16, 'newer'));
  await expectChanges('a: A > ours', 'b: B > -', 'b: - > again', 'a: ours > newer');
  informer.wrote(object('a', 13, 'ours'));
  expect(informer.get('a')).toEqual({ value: 'newer' });
});

test('a write made during a list outlives that list', async () => {
  (await startSynced()).event('ERROR', { code: 410 });
  const list = await server.next();
  informer.wrote(object('c', 51, 'ours'));
  list.json(page(50, [object('a', 1, 'A')]));
  await expectChanges('c: - > ours', 'b: B > -');
});

test('a write made during a list is dropped if the list is newer and lacks it', async () => {
  (await startSynced()).event('ERROR', { code: 410 });
  const list = await server.next();
  informer.wrote(object('c', 49, 'ours'));
  list.json(page(50, [object('a', 1, 'A'), object('b', 2, 'B')]));
  await expectChanges('c: - > ours', 'c: ours > -');
});

test('an index follows its values', async () => {
  const watch = await startSynced();
  const byLetter = informer.index(({ value }) => [...value]);
  watch.event('MODIFIED', object('a', 11, 'BC'));
  await expectChanges('a: A > BC');
  expect([[...byLetter.terms()], byLetter.get('B').size]).toEqual([['B', 'C'], 2]);
});
