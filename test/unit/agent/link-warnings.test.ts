import { LinkWarnings } from '../../../src/agent/pods/link-warnings';
import { parseAddress } from '../../../src/model/net/address';
import { background, testTelemetry } from '../../support/daemon';
import { eventually } from '../../support/eventually';

const POD = { namespace: 'shop', name: 'client' };

/** The Events of one audit, for a pod with these addresses on a network that has a dual-stack Service. */
async function eventsFor(addresses) {
  const events = [];
  const vips = ['10.96.0.5', 'fd00:96::5'].map((text) => ({ address: parseAddress(text) }));
  const context = {
    ...testTelemetry(),
    serviceCache: { networkOf: (name) => name, servicesOn: () => [{ vips }] },
    caches: { pods: new Map([['shop/client', POD]]) },
    events: { warn: (_resource, pod, problem) => events.push({ pod, ...problem }) },
  };
  let audit;
  const warnings = new LinkWarnings(context, { onAudit: (inspector) => (audit = inspector) });
  const links = [{ attachment: 'shop/data', ifname: 'net1' }];
  const records = [{ pod: POD, createdAt: new Date(0).toISOString(), links }];
  await audit({ containerId: 'abc', records }, undefined, {
    links: [{ name: 'net1', index: 3, up: true, hasCarrier: true }],
    addresses: addresses.map(([text, more]) => ({ address: parseAddress(text), linkIndex: 3, ...more })),
  });
  const stop = background((signal) => warnings.run(signal));
  await eventually(() => events.length > 0).finally(stop);
  return events;
}

test.each([
  ['only IPv4', [['192.0.2.7']], 'IPv6'],
  ['only IPv6', [['2001:db8::7']], 'IPv4'],
  ['an IPv6 address that is a duplicate', [['192.0.2.7'], ['2001:db8::7', { state: 'duplicate' }]], 'IPv6'],
  ['IPv6 on another link', [['192.0.2.7'], ['2001:db8::7', { linkIndex: 2 }]], 'IPv6'],
])('a pod with %s is told which family its interface lacks', async (_, addresses, family) => {
  expect(await eventsFor(addresses)).toEqual([
    {
      pod: POD,
      reason: 'FamilyNotOnInterface',
      cause: expect.stringContaining(`on shop/data has no ${family} address`),
      cure: expect.stringContaining(`Add an ${family} range`),
    },
  ]);
});
