import fc from 'fast-check';
import { join } from 'node:path';
import { GATEWAY_INTERFACE } from '../../../src/model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../../src/model/api/names';
import { FAMILIES, type Family, parseAddress, parsePrefixes } from '../../../src/model/net/address';
import { desiredState } from '../../../src/proxy/desired-state';
import { addDigests } from '../../../src/proxy/digest';
import { readTopology } from '../../../src/proxy/links/topology';
import { Programmer } from '../../../src/proxy/programmer';
import { readRoutesDigest, routesDigestOf } from '../../../src/proxy/routes/apply';
import { dataplaneNamed } from '../../../src/proxy/select-dataplane';
import { packEndpoint } from '../../../src/proxy/services/service';
import { withPolicy } from '../../../src/proxy/with-policy';
import { FileLock } from '../../../src/state/file-lock';
import { LockFileStore } from '../../../src/state/lock-file-store';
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
  /** Which gateways forward to the pod with the client's address. */
  gateways: fc.subarray([201, 202]),
});
const anyClientView = fc.tuple(...SLOTS.map(() => anyNetwork)).map((networks) => ({
  servicesOn: (slot) => {
    const { services, crowd } = networks[slot];
    return [...services, ...Array(crowd).fill([{ hosts: [1], target: 80 }])].map((ports, index) =>
      serviceOf(Number(slot), index, ports),
    );
  },
  returnGatewaysOf: () =>
    networks.flatMap(({ gateways }, slot) =>
      gateways.map((host) => ({
        attachment: `${slot}`,
        mac: `02000000${slot}${host}`,
        addresses: FAMILIES.map((family) => parseAddress(addressIn(11 + slot, family, host))),
      })),
    ),
  ifnames: networks.map(({ links }, slot) => (links ? `net${slot}` : `absent${slot}`)),
}));

const RANGES = [['10.0.0.0/8'], ['10.1.0.0/16', '192.0.2.0/24', 'fd00::/8'], ['0.0.0.0/0'], []];
const anyShare = fc.record({
  ports: anyService,
  bitsPerSecond: fc.constantFrom(undefined, 1e6),
  keepsClient: fc.boolean(),
  sourceRanges: fc.constantFrom(undefined, ...RANGES.map(parsePrefixes)),
});
const anyGatewayView = fc.array(fc.option(anyShare), { maxLength: 4 }).map((sketches) => {
  const shares = sketches.flatMap((sketch, index) => {
    if (sketch === null) return [];
    const { ports, bitsPerSecond, ...ofPorts } = sketch;
    const vips = serviceOf(1, index, ports).vips.map((vip) => ({
      ...vip,
      ports: vip.ports.map((port) => ({ ...port, ...ofPorts })),
    }));
    return { name: `share-${index}`, bitsPerSecond, vips };
  });
  return { gatewayConfigOf: () => ({ routers: [], shares }), ifnames: [GATEWAY_INTERFACE] };
});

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

/** Applies the desired state of each view to a new pod, checks each step, and gives the state that they end in. */
async function stateAfter(name, podNamespace, history, steps: string[] = []) {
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
  const dataplane = withPolicy(await dataplaneNamed(name));
  const programmer = new Programmer(await dataplaneNamed(name));
  const lock = FileLock.tryTake(join(scratchDirectory(), 'lock'))!;
  const pod = { netns, store: new LockFileStore(lock) };
  for (const [step, { ifnames, ...view }] of history.entries()) {
    const links = ifnames.map((ifname, slot) => ({ attachment: `${slot}`, ifname }));
    const records = [{ phase: 'ready', pod: { namespace: podNamespace }, links }];
    // Without the slots that it held, so that plans also go, and slots change hands.
    const sections = desiredState(records, topology, {
      networkOf: (slot) => slot,
      isDmz: () => false,
      policy: { policiesIn: () => undefined },
      ...view,
    });
    const { how, failures } = await programmer.apply(pod, sections);
    expect(failures).toEqual([]);
    // A difference that the kernel refuses is mended by a whole apply, which would hide the fault.
    expect(step === 0 ? ['whole'] : ['difference', 'unchanged']).toContain(how);
    expect(
      await dataplane.readDigests(
        netns,
        sections.map((section) => section.name),
        { inPlace: true },
      ),
    ).toEqual(sections.map((section) => dataplane.digestOf(section)));
    expect(readRoutesDigest(netns)).toBe(sections.map(routesDigestOf).reduce(addDigests));
    steps.push(how);
  }
  expect(await programmer.repair(pod)).toEqual([]);
  // Routes were kept for connections, of which there are none.
  await programmer.releaseRetired(pod.netns, (work) => work(pod));
  const state = await kernelState(namespace);
  lock.release();
  await namespace.close();
  return state;
}

describeEachDataplane((name) => {
  test.each([
    ['pod', 'default', anyClientView],
    ['gateway', GATEWAY_NAMESPACE, anyGatewayView],
  ])('any history leaves a %s in the same state as its last step alone', async (_, namespace, anyView) => {
    const steps: string[] = [];
    await fc.assert(
      fc.asyncProperty(fc.array(anyView, { minLength: 2, maxLength: 6 }), async (history) => {
        const [long, short] = await Promise.all([
          stateAfter(name, namespace, history, steps),
          stateAfter(name, namespace, history.slice(-1)),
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
