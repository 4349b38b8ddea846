import { metric } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { NETWORK, startEnv } from './env';

const COUNT = 1000;
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/byway-controller';
// A Lease that outlasts the tests, so that only its release can explain a takeover.
const timing = { election: { leaseSeconds: 600, renewDeadlineMs: 500_000, retryMs: 200 } };

let env, t, leader;
beforeAll(async () => {
  env = await startEnv();
  leader = await env.startController(timing);
  t = await env.tenant();
  let next = 0;
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      while (next < COUNT) await t.pod(++next);
    }),
  );
  await t.service('typo', { annotations: { [NETWORK]: 'nte' }, selector: { app: 'none' } });
  await t.service('web');
});
afterAll(() => env?.stop());

const writes = (controller) => metric(controller, 'byway_slice_writes_total');
const endpoints = async () => (await t.slices('web')).flatMap((slice) => slice.endpoints);
const versions = async () =>
  (await t.slices('web')).map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`);
const countReady = (count) =>
  eventually(async () => (await endpoints()).filter((each) => each.conditions.ready).length === count);

/** Makes a change, and expects that one slice is written, once, by the time that `ready` pods are ready. */
async function expectOneWrite(controller, change, ready) {
  const [before, written] = [await versions(), await writes(controller)];
  await change();
  await countReady(ready);
  expect((await versions()).filter((version) => !before.includes(version))).toHaveLength(1);
  await eventually(async () => expect(await writes(controller)).toBe(written + 1));
}

test('a thousand endpoints fill ten slices', async () => {
  await countReady(COUNT);
  expect((await t.slices('web')).map((slice) => slice.endpoints.length)).toEqual(Array(10).fill(100));
});

test("one pod's change rewrites one slice", async () => {
  await expectOneWrite(leader, () => t.setReady(500, false), COUNT - 1);
  await expectOneWrite(
    leader,
    () => t.patch('pods', 'p7/status', { status: { phase: 'Failed' } }),
    COUNT - 2,
  );
  await expectOneWrite(leader, () => t.pod(COUNT + 1), COUNT - 1);
  expect(await t.slices('web')).toHaveLength(10);
});

test('a standby writes nothing, and after a failover or a restart rewrites no slice and repeats no Event', async () => {
  await t.expectWarnings('typo', 'NetworkNotFound');
  const before = await versions();
  const standby = await env.startController(timing);
  expect(await metric(standby, 'byway_controller_leader')).toBe(0);

  async function expectQuietTerm(controller) {
    await t.outlastGrace();
    expect(await metric(controller, 'byway_controller_leader')).toBe(1);
    expect(await versions()).toEqual(before);
    expect(await metric(controller, 'byway_slice_writes_total', { verb: 'replace' })).toBe(0);
    await t.expectWarnings('typo', 'NetworkNotFound');
  }
  await leader.stop();
  await expectQuietTerm(standby);
  await standby.stop();
  expect((await env.api.get(LEASE)).spec).toMatchObject({ holderIdentity: '', leaseTransitions: 1 });
  leader = await env.startController(timing);
  await expectQuietTerm(leader);
  await expectOneWrite(leader, () => t.setReady(500, true), COUNT);
});

test('the controller rides out the loss of the API server and its history', async () => {
  await env.api.stopApiServer();
  await env.api.compactEtcd();
  await env.api.startApiServer();
  await expectOneWrite(leader, () => t.setReady(1, false), COUNT - 1);
});

test('what went while no controller ran is cleared up', async () => {
  await leader.stop();
  await t.delete('services', 'web');
  await env.startController(timing);
  await t.expectNoSlices('web');
});
