import fc from 'fast-check';
import { ListMemo } from '../../../src/proxy/list-memo';
import { tableDigestOf } from '../../../src/proxy/nftables/expected-digest';
import { serviceObjects } from '../../../src/proxy/nftables/service-objects';
import { routesDigestOf } from '../../../src/proxy/routes/apply';
import { address, endpoints, IPV4_ONLY, port, service, servicesSection, uplinkBy } from './samples';

test('a list with few items replaced is patched, and any other is computed', () => {
  const memo = new ListMemo();
  const how = (list) =>
    memo.get(
      list,
      0,
      () => 'computed',
      (_, replacements) => `patched ${replacements.length}`,
    );
  const first = Array.from({ length: 8 }, () => ({}));
  const second = first.with(3, {});
  const third = first.map((each, at) => (at ? {} : each));
  const lists = [first, second, third, [...third, {}], third.with(0, {})];
  expect(lists.map(how)).toEqual(['computed', 'patched 1', 'computed', 'computed', 'computed']);
});

const COUNT = 12;
const maybe = (...values) => fc.constantFrom(undefined, undefined, undefined, ...values);
const anyPorts = fc
  .tuple(fc.constantFrom(0, 1, 1, 20), fc.subarray([1, 2, 3]), maybe(60, 90))
  .map(([count, hosts, affinitySeconds]) => {
    const backends = endpoints(...hosts.map((host) => `192.0.2.${host}`));
    return Array.from({ length: count }, (_, index) => port({ port: index + 1, backends, affinitySeconds }));
  });
const anyFields = fc.record({
  host: fc.integer({ min: 1, max: 30 }),
  namespace: fc.constantFrom('shop', 'other'),
  visibility: maybe('namespace', 'dmz'),
  outside: maybe([{ address: address('192.0.2.200'), ports: [{ protocol: 'TCP', port: 80 }] }]),
});
function serviceOf({ host, ...fields }, ports) {
  const single = service(`10.96.0.${host}`, ports, fields);
  const sixPorts = ports.map((each) => ({ ...each, backends: endpoints(`2001:db8::${ports.length}`) }));
  return host % 3
    ? single
    : { ...single, vips: [{ address: address(`fd96::${host}`), ports: sixPorts }, ...single.vips] };
}
const UPLINK = { ...IPV4_ONLY, IPv6: uplinkBy('net1', '2001:db8::100') };

function derivedFrom(services) {
  return ['shop', 'other', 'third'].map((namespace) => {
    const section = servicesSection({ namespace, dmz: namespace === 'third' }, [
      { services, uplink: UPLINK },
    ]);
    return section.plans.map((plan) => {
      const { chains, ...objects } = serviceObjects(plan, plan.vips);
      const digests = [tableDigestOf, routesDigestOf].map((digestOf) =>
        digestOf({ ...section, plans: [plan] }),
      );
      return { vips: plan.vips, digests, objects, chains: [...chains.keys()].sort() };
    });
  });
}

test('after any replacements, the VIPs, their objects and their digests are those of a fresh start', () => {
  const anyStart = fc.array(fc.tuple(anyFields, anyPorts), { minLength: COUNT, maxLength: COUNT });
  const anyStep = fc.tuple(fc.nat(COUNT - 1), anyPorts, fc.option(anyFields, { freq: 2 }));
  fc.assert(
    fc.property(anyStart, fc.array(anyStep), (start, steps) => {
      const fields = start.map(([each]) => each);
      let services = start.map(([each, ports]) => serviceOf(each, ports));
      derivedFrom(services);
      for (const [index, ports, others] of steps) {
        fields[index] = others ?? fields[index];
        services = services.with(index, serviceOf(fields[index], ports));
        expect(derivedFrom(services)).toEqual(derivedFrom(JSON.parse(JSON.stringify(services))));
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});
