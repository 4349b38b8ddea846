/** `status` against an API server whose clock, refusals and objects the test chooses. */
import { drawStatus } from '../../../src/cli/status/draw';
import { gatherStatus } from '../../../src/cli/status/gather';
import { judgeStatus } from '../../../src/cli/status/judge';
import { connect } from '../../../src/kube/client';
import { startScriptedServer } from '../kube/scripted-server';

const FORBIDDEN = 'forbidden';
const lease = (name, renewedAtMs, annotations = {}) => ({
  metadata: { name, annotations },
  spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime: new Date(renewedAtMs).toISOString() },
});
const leasesAt = (atMs, reports = {}) => [lease('byway-controller', atMs), lease('agent-n1', atMs, reports)];
const attachment = (name, annotations = {}) => ({
  metadata: { namespace: 'shop', name, annotations },
  spec: { config: JSON.stringify({ type: 'macvlan', ipam: { type: 'byway', range: '192.0.2.0/30' } }) },
});

/** `given` has lists by their resource's plural. By default the cluster is in order. */
async function status(given = {}, serverMs = Date.now()) {
  const lists = {
    nodes: [{ metadata: { name: 'n1' } }],
    leases: leasesAt(serverMs),
    'network-attachment-definitions': [attachment('data')],
    ...given,
  };
  const server = await startScriptedServer();
  const gathering = gatherStatus(await connect({ kubeconfig: server.kubeconfig() }, {}), 'shop', undefined);
  const done = gathering.finally(() => server.stop()).then(() => undefined);
  const next = () => Promise.race([server.next(), done]);
  for (let request = await next(); request; request = await next()) {
    const items = lists[request.path.split('/').at(-1)] ?? [];
    if (items === FORBIDDEN) request.json({ reason: 'Forbidden' }, 403);
    else
      request.json({ metadata: { resourceVersion: '1' }, items }, 200, {
        Date: new Date(serverMs).toUTCString(),
      });
  }
  return judgeStatus(await gathering);
}

test.each([
  [{}, true, '✓'],
  [{ leases: FORBIDDEN }, undefined, '?'],
  [{ nodes: FORBIDDEN }, undefined, '?'],
  [{ podaddresses: FORBIDDEN }, undefined, '?'],
  [{ podaddresses: FORBIDDEN, 'network-attachment-definitions': [] }, true, '✓'],
  [{ nodes: FORBIDDEN, leases: leasesAt(0) }, false, '✗'],
])('with %j, healthy is %s', async (given, healthy, mark) => {
  const report = await status(given);
  expect(report.healthy).toBe(healthy);
  expect(drawStatus(report, { wide: false, columns: 100 })[0][0]).toMatchObject({ text: mark });
});

test.each([-3_600_000, 3_600_000])(
  "Leases are as old as the API server's clock says, if that is %d ms off ours",
  async (offsetMs) => {
    const serverMs = Date.now() + offsetMs;
    const leases = [lease('byway-controller', serverMs - 60_000), lease('agent-n1', serverMs)];
    expect(await status({ leases }, serverMs)).toMatchObject({
      controller: { state: 'Down' },
      nodes: [{ state: 'Current', overdue: false }],
    });
  },
);

test('a range is not Ready if load balancers may have its addresses', async () => {
  const { ranges, hidden } = await status({ ipaddresses: FORBIDDEN });
  expect([ranges[0].state, ranges[0].free, hidden]).toEqual(['Unknown', undefined, ['IPAddresses']]);
});

test("under Multus it says what doesn't hold there", async () => {
  const attachments = [attachment('data'), attachment('shared', { 'byway.dev/allowed-namespaces': 'a' })];
  const warnings = async (reports) => {
    const given = { leases: leasesAt(Date.now(), reports), 'network-attachment-definitions': attachments };
    return (await status(given)).problems.map(({ reason, cause }) => `${reason}: ${cause}`);
  };
  const uncovered = expect.stringMatching(
    /^NoFirstPacketCover: .*neither policies nor byway.dev\/visibility/,
  );
  expect(await warnings({ 'byway.dev/multus': 'thin', 'byway.dev/placement': 'none' })).toEqual([
    uncovered,
    uncovered,
    expect.stringMatching(/^AllowedNamespacesIgnored: .* on n1, .* of shop\/shared$/),
  ]);
  expect(await warnings({ 'byway.dev/placement': 'conflist' })).toEqual([]);
});
