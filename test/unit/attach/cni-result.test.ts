import { parseAddress } from '../../../src/model/net/address';
import { convertResult, reportedLink, withoutDefaultRoutes } from '../../../src/attach/cni-result';

const ancient = {
  cniVersion: '0.2.0',
  ip4: { ip: '10.1.0.5/24', gateway: '10.1.0.1', routes: [{ dst: '0.0.0.0/0' }] },
  ip6: { ip: 'FD00::5/64' },
};

test('a result from before 0.3.0 is read', () => {
  expect(reportedLink(ancient, 'net1')).toEqual({
    addresses: ['10.1.0.5', 'fd00::5'].map(parseAddress),
    gateways: [parseAddress('10.1.0.1')],
    defaultGateways: [parseAddress('10.1.0.1')],
    dns: {},
  });
});

test("addresses and hardware of the host's end are not the pod's", () => {
  const result = {
    interfaces: [
      { name: 'net1', mac: '02:00:00:00:00:01' },
      { name: 'net1', mac: '02:00:00:00:00:AA', mtu: 9000, sandbox: '/run/netns/a' },
    ],
    ips: [
      { address: '10.1.0.1/24', interface: 0 },
      { address: '10.1.0.5/24', interface: 1 },
    ],
  };
  expect(reportedLink(result, 'net1')).toMatchObject({
    addresses: [parseAddress('10.1.0.5')],
    mac: '02:00:00:00:00:aa',
    mtu: 9000,
  });
});

test('addresses have a version before 1.0.0, and none from then on', () => {
  const old = convertResult(ancient, '0.4.0');
  expect(old.ips).toEqual([
    { version: '4', address: '10.1.0.5/24', gateway: '10.1.0.1' },
    { version: '6', address: 'FD00::5/64' },
  ]);
  expect(JSON.stringify(convertResult(old, '1.0.0').ips)).not.toContain('version');
});

test("only the main table's default route of the named family is removed", () => {
  const kept = [{ dst: '::/0' }, { dst: '10.0.0.0/8' }, { dst: '0.0.0.0/0', table: 100 }];
  const result = { other: 1, routes: [{ dst: '0.0.0.0/0' }, ...kept] };
  expect(withoutDefaultRoutes(result, ['IPv4'])).toEqual({ other: 1, routes: kept });
});
