import fc from 'fast-check';
import { formatAddress } from '../../../src/model/net/address';
import { difference, planChanges, reusing } from '../../../src/proxy/difference';
import { strandsFlows } from '../../../src/proxy/routes/stale-flows';
import type { Client } from '../../../src/proxy/services/plan';
import { address, CLIENT, uplinkBy, endpoints, IPV4_ONLY, port, service, servicesSection } from './samples';

const planOf = (services, client: Client = CLIENT) =>
  servicesSection(client, [{ services, uplink: IPV4_ONLY }]);

test('VIPs are sorted, and an address that two Services claim appears once', () => {
  const [{ vips }] = planOf(['10.96.0.10', '10.96.0.9', '10.96.0.10'].map((ip) => service(ip))).plans;
  expect(vips.map((vip) => formatAddress(vip.address))).toEqual(['10.96.0.9', '10.96.0.10']);
});

test('a network without Services has no plan, and the others keep their slots', () => {
  const networks = [[], [service('10.96.0.1')]].map((services) => ({ services, uplink: IPV4_ONLY }));
  expect(servicesSection(CLIENT, networks).plans).toMatchObject([{ family: 'IPv4', slot: 1 }]);
});

test('a family that has no way out keeps its VIPs, without ports', () => {
  expect(planOf([service('fd96::1')]).plans[0].vips).toEqual([{ address: address('fd96::1'), ports: [] }]);
});

test.each([
  ['its own namespace', CLIENT, [true, true, true]],
  ['a DMZ namespace', { namespace: 'edge', dmz: true }, [true, false, true]],
  ['another namespace', { namespace: 'blog', dmz: false }, [true, false, false]],
  ['the host', { namespace: undefined, dmz: false }, [true, false, false]],
])('visibility, from %s', (_, client, served) => {
  const services = [undefined, 'namespace', 'dmz'].map((visibility, index) =>
    service(`10.96.0.${index}`, undefined, { visibility }),
  );
  planOf(services, { namespace: 'shop', dmz: true }); // Another pod's view must not be reused.
  expect(planOf(services, client).plans[0].vips.map(({ ports }) => ports.length > 0)).toEqual(served);
});

test('pods that reach the same Services share one list of VIPs', () => {
  const services = [service('10.96.0.1'), service('10.96.0.2', undefined, { visibility: 'namespace' })];
  const vipsFor = (namespace: string) => planOf(services, { namespace, dmz: false }).plans[0].vips;
  expect(vipsFor('blog')).toBe(vipsFor('wiki'));
  expect(vipsFor('blog')).not.toEqual(vipsFor('shop'));
});

test('what is equal in two sections is reused, so that only the rest is written', () => {
  const services = [service('10.96.0.1')];
  const before = planOf(services);
  const withUplink = (IPv4) => servicesSection(CLIENT, [{ services, uplink: { ...IPV4_ONLY, IPv4 } }]);
  expect(reusing(before, withUplink({ ...IPV4_ONLY.IPv4 }))).toBe(before);

  const [other] = reusing(before, planOf([service('10.96.0.2')])).plans;
  expect([other.uplink === before.plans[0].uplink, other.vips === before.plans[0].vips]).toEqual([
    true,
    false,
  ]);
  const [moved] = reusing(before, withUplink(uplinkBy('net2', '192.0.2.101'))).plans;
  expect([moved.uplink === before.plans[0].uplink, moved.vips === before.plans[0].vips]).toEqual([
    false,
    true,
  ]);

  const changes = planChanges(before.plans, planOf([service('fd96::1')]).plans);
  expect(changes.map((each) => [each.before?.family, each.after?.family])).toEqual([
    [undefined, 'IPv6'],
    ['IPv4', undefined],
  ]);
});

test('a difference names exactly the VIPs and ports that differ', () => {
  const anyVips = fc
    .array(fc.option(fc.array(fc.constantFrom(0, 1, 2), { maxLength: 3 })), { maxLength: 6 })
    .map((rows) =>
      rows.flatMap((row, index) => {
        const ports = row?.flatMap((host, number) =>
          host ? port({ port: number, backends: endpoints(`192.0.2.${host}`) }) : [],
        );
        return ports ? { address: address(`10.96.0.${index}`), ports } : [];
      }),
    );
  const table = (vips) =>
    new Map(vips.flatMap((vip) => vip.ports.map((each) => [`${vip.address} ${each.port}`, each])));
  const only = (these, others) =>
    these.map((vip) => vip.address).filter((ip) => !others.some((vip) => vip.address === ip));
  fc.assert(
    fc.property(anyVips, anyVips, (old, next) => {
      const { added, removed, ports } = difference(old, next);
      expect([only(added, []), only(removed, [])]).toEqual([only(next, old), only(old, next)]);
      const patched = table(old);
      for (const { address, before, after } of ports) {
        const key = `${address} ${(before ?? after)!.port}`;
        expect(before).toBe(patched.get(key));
        expect(after).not.toEqual(before);
        if (after) patched.set(key, after);
        else patched.delete(key);
      }
      expect(patched).toEqual(table(next));
    }),
    { seed: 1 },
  );
});

const [A, B, BOTH] = [endpoints('192.0.2.1'), endpoints('192.0.2.2'), endpoints('192.0.2.1', '192.0.2.2')];

test.each([
  ['a TCP backend leaves', 'TCP', { backends: B }, false],
  ['a UDP backend leaves', 'UDP', { backends: B }, true],
  ['an SCTP backend leaves', 'SCTP', { backends: B }, true],
  ['the last UDP backend leaves', 'UDP', { backends: endpoints() }, true],
  ['a UDP backend joins', 'UDP', { backends: BOTH }, false],
  ['a UDP backend drains', 'UDP', { backends: B, draining: A }, false],
] as const)('whether flows are looked at when %s', (_, protocol, change, expected) => {
  const [before, after] = [{}, change].map((fields) =>
    planOf([service('10.96.0.1', [port({ protocol, ...fields })])]),
  );
  expect(strandsFlows([before], [after])).toBe(expected);
});

test.each([
  ['192.0.2.1', true],
  ['192.0.2.9', false],
])('whether flows are looked at when a TCP backend leaves while %s is unreachable', (ip, expected) => {
  const [before, after] = [A, B].map((backends) => planOf([service('10.96.0.1', [port({ backends })])]));
  expect(strandsFlows([before], [after], new Set([address(ip)]))).toBe(expected);
});
