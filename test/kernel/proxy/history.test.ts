import { join } from 'node:path';
import fc from 'fast-check';
import { FAMILIES, type Family, parseAddress } from '../../../src/model/net/address';
import { dataplaneNamed } from '../../../src/proxy/select-dataplane';
import { uplinkOf, readTopology } from '../../../src/proxy/links/uplink';
import { plan, sameLayout } from '../../../src/proxy/services/plan';
import { readRoutesDigest, routesDigestOf } from '../../../src/proxy/routes/apply';
import { packEndpoint } from '../../../src/proxy/services/service';
import { Programmer } from '../../../src/proxy/programmer';
import { FileLock } from '../../../src/state/lock';
import { describeEachDataplane } from './rig/matrix';
import { Namespace } from './rig/namespace';
import { addressIn, cidrOf } from './rig/network';
import { scratchDirectory } from './rig/programs';
import { kernelState } from './rig/state';

const SLOTS = [0, 1];
const PORTS = [
  ['TCP', 80],
  ['TCP', 443],
  ['TCP', 444],
  ['UDP', 80],
  ['UDP', 81],
  ['SCTP', 65535],
] as const;

// Few values of each kind, so that one plan often changes what another made.
const anyPort = fc.record({
  hosts: fc.shuffledSubarray([1, 2, 3, 4, 5]),
  target: fc.constantFrom(80, 8080),
  drop: fc.constantFrom(undefined, true),
  affinitySeconds: fc.constantFrom(undefined, undefined, 60, 86_400),
});
const anyService = fc
  .tuple(fc.tuple(...PORTS.map(() => fc.option(anyPort, { nil: undefined, freq: 4 }))), fc.boolean())
  // Half of them have ports that share their addresses, but for the first.
  .map(([ports, isShared]) =>
    ports.map(
      (port, index) => port && { ...port, hosts: (isShared && index > 1 && ports[1]?.hosts) || port.hosts },
    ),
  );
const anyNetwork = fc.record({
  services: fc.array(anyService, { maxLength: 3 }),
  /** Plain Services besides, enough for iptables' dispatch to branch. */
  crowd: fc.constantFrom(0, 1, 1, 15, 40),
  links: fc.constantFrom(1, 1, 1, 1, 0),
  isComing: fc.boolean(),
});
const anyPlan = fc.tuple(...SLOTS.map(() => anyNetwork));

function serviceOf(slot: number, index: number, ports) {
  // The C library has a spelling of its own for IPv6 addresses like these.
  const backend = (family: Family, host: number) =>
    family === 'IPv6' && host === 5 ? '::1:5' : addressIn(11 + slot, family, host);
  const vips = FAMILIES.map((family) => ({
    address: parseAddress(addressIn(96, family, slot * 1000 + index * 7 + 1))!,
    ports: PORTS.flatMap(([protocol, port], position) => {
      if (ports[position] === undefined) return [];
      const { hosts, target, ...rest } = ports[position];
      const endpoints = hosts.map((host) => ({ address: parseAddress(backend(family, host)), port: target }));
      return { protocol, port, backends: endpoints.map(packEndpoint).join(''), ...rest };
    }),
  }));
  // The second and third have an outside address, at which the third is refused.
  const outside = vips.map((vip, position) => ({
    address: parseAddress(addressIn(11 + slot, FAMILIES[position], 130)),
    ports: vip.ports.map(({ protocol, port }) => ({ protocol, port: port - index * 10 })),
  }));
  const more = [{}, { outside }, { outside, namespace: 'other', visibility: 'namespace' }][index];
  return { namespace: 'default', name: `s${index}`, vips, ...more };
}

/** Applies plans to a new pod, checks each step, and gives the state that they end in. */
async function stateAfter(name, history, steps: string[] = []) {
  const namespace = await Namespace.create();
  const { netns } = namespace;
  await namespace.ip(
    'link add net0 type veth peer name net1',
    ...SLOTS.flatMap((slot) => [
      `link set net${slot} up`,
      ...FAMILIES.map((family) => `address add ${cidrOf(11 + slot, family, 100)} dev net${slot} nodad`),
    ]),
  );
  const topology = readTopology(netns);
  const uplink = (interfaces) => ({
    IPv4: uplinkOf(topology, interfaces, 'IPv4'),
    IPv6: uplinkOf(topology, interfaces, 'IPv6'),
  });
  const uplinks = SLOTS.map((slot) => [uplink([]), uplink([{ name: `net${slot}`, gateways: [] }])]);
  const backend = await dataplaneNamed(name);
  const programmer = new Programmer(backend);
  const lock = FileLock.tryTake(join(scratchDirectory(), 'lock'))!;

  let before;
  for (const networks of history) {
    const wanted = plan(
      { namespace: 'default', dmz: false },
      networks.map(({ services, crowd, links, isComing }, slot) => ({
        isComing,
        uplink: uplinks[slot][links],
        services: [...services, ...Array(crowd).fill([{ hosts: [1], target: 80 }])].map((ports, index) =>
          serviceOf(slot, index, ports),
        ),
      })),
    );
    const { how } = await programmer.apply({ netns, lock, piecemeal: history.length > 1 }, wanted);
    // A difference that the kernel refuses is mended by a whole apply, which would hide the fault.
    expect(how).toBe(before && sameLayout(before, wanted) ? 'difference' : 'whole');
    expect(await backend.readDigest(netns, { inPlace: true })).toBe(backend.digestOf(wanted));
    expect(readRoutesDigest(netns)).toBe(routesDigestOf(wanted));
    steps.push(how);
    before = wanted;
  }
  // This also takes out the routes that were kept for connections, of which there are none.
  expect(await programmer.repair({ netns, lock })).toEqual([]);
  const state = await kernelState(namespace);
  lock.release();
  await namespace.close();
  return state;
}

describeEachDataplane((name) => {
  test('any history of plans ends in the same state as the last alone', async () => {
    const steps: string[] = [];
    await fc.assert(
      fc.asyncProperty(fc.array(anyPlan, { minLength: 2, maxLength: 6 }), async (history) => {
        const [long, short] = await Promise.all([
          stateAfter(name, history, steps),
          stateAfter(name, history.slice(-1)),
        ]);
        expect(long).toEqual(short);
      }),
      {
        seed: 20_251_225,
        numRuns: name === 'nftables' ? 12 : 6,
        interruptAfterTimeLimit: 100_000,
        markInterruptAsFailure: true,
      },
    );
    expect(steps.filter((how) => how === 'difference').length).toBeGreaterThan(5);
  });
});
