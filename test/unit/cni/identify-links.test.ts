/** Which link is on which network: as ADD tells it without Multus's list, and as the agent does by network-status. */
import {
  isOfAnotherSandbox,
  matchLink,
  secondaryEntriesOf,
} from '../../../src/agent/pods/adoption/match-links';
import { reportLinks, withNewlyDead } from '../../../src/agent/pods/links/report';
import { TokenBucket } from '../../../src/agent/pods/links/token-bucket';
import { identifyLinks, identifyOwnLink } from '../../../src/cni/identify-links';
import { formatPodReport, parsePodReport } from '../../../src/model/api/pod-report';
import { parseAddress, parseAddresses } from '../../../src/model/net/address';
import { parseNetworkStatus } from '../../../src/model/npwg/network-status';
import { stateOf } from '../../../src/proxy/links/identity';

/** Each link is an address, or its fields. Indexes count from 2. */
function kernelOf(links) {
  const all = Object.entries<object | string>(links).map(([name, link], at) => ({
    ...{ name, index: at + 2, up: true, hasCarrier: true, mac: `0200000000${at + 10}` },
    ...(typeof link === 'string' ? { ip: link } : link),
  }));
  const addresses = all.flatMap(({ ip, index }) =>
    ip ? { address: parseAddress(ip), linkIndex: index } : [],
  );
  return { links: all, addresses };
}

const hostLocal = (subnet) => ({ ipam: { type: 'host-local', subnet } });
const [DATA, MGMT, OTHER] = ['192.168.50.2', '192.168.60.2', '192.168.70.2'];
const RANGED = { data: hostLocal('192.168.50.0/24'), mgmt: hostLocal('192.168.60.0/24') };
const DHCP = { data: {}, mgmt: {} };

const attachmentsOf = (configs) => ({
  names: () => Object.keys(configs).map((name) => `ns/${name}`),
  configOf: (name) => JSON.stringify(configs[name.slice(3)]),
});
const spelled = (links) =>
  links.map(({ attachment, ifname }) => `${attachment.slice(3)}@${ifname}`).join(' ');

test.each([
  ['the links are those predicted', 'data', 'eth0', { net1: DATA }, DHCP, 'data@net1'],
  [
    'the auxiliary chain counts the default networks',
    'data',
    'net3',
    { net1: MGMT, net2: DATA },
    DHCP,
    'data@net2',
  ],
  ['so it does for a device without a link', 'data', 'net3', { net1: MGMT }, DHCP, 'data@net2'],
  ['a link too many leaves it unsure', 'data', 'eth0', { net1: MGMT, net2: DATA }, DHCP, 'data@'],
  [
    "DHCP gives an address in another's range",
    'data',
    'eth0',
    { net1: MGMT },
    { ...RANGED, data: {} },
    'data@net1',
  ],
  ["the auxiliary chain's count outweighs subnets", 'data', 'net2', { net1: MGMT }, RANGED, 'data@net1'],
  ['subnets tell', 'data', 'eth0', { net1: MGMT, net2: DATA }, RANGED, 'mgmt@net1 data@net2'],
  ['subnets contradict the prediction', 'data', 'eth0', { net1: MGMT }, RANGED, 'mgmt@net1 data@'],
  [
    'two networks have one subnet',
    'data',
    'eth0',
    { net1: '192.168.50.3', net2: DATA },
    { ...RANGED, mgmt: RANGED.data },
    'mgmt@ mgmt@ data@',
  ],
  [
    'a network is asked for twice',
    'data,data',
    'eth0',
    { net1: MGMT, net2: DATA, net3: '192.168.50.3' },
    RANGED,
    'mgmt@net1 data@net2 data@net3',
  ],
  [
    'a name is chosen',
    'data@foo,mgmt@net2',
    'net4',
    { net1: OTHER, foo: DATA, net2: MGMT },
    DHCP,
    'data@foo mgmt@net2',
  ],
  ['there is no annotation', '', 'net2', { net1: MGMT }, RANGED, 'mgmt@net1'],
  [
    'another attachment could have given the address',
    '',
    'net2',
    { net1: MGMT },
    { ...RANGED, dhcp: {} },
    'mgmt@',
  ],
])('at ADD, %s', (_, annotation, callIfname, links, configs, expected) => {
  const requests = annotation
    .split(',')
    .filter(Boolean)
    .map((entry) => ({ attachment: `ns/${entry.split('@')[0]}`, ifname: entry.split('@')[1] }));
  expect(spelled(identifyLinks(requests, callIfname, kernelOf(links), attachmentsOf(configs)))).toBe(
    expected,
  );
});

const withEntry = (config) => ({ plugins: [config, { type: 'byway', network: 'ns/data' }] });

test.each([
  ['its key is right', { data: withEntry(RANGED.data) }, 'data', DATA, 'data@net1'],
  ["DHCP gives an address in another's range", { ...RANGED, data: withEntry({}) }, 'data', MGMT, 'data@net1'],
  ['nothing is known of the attachment', {}, 'data', DATA, 'data@net1'],
  ['its key was copied', { data: withEntry({}), mgmt: withEntry({}) }, 'mgmt', MGMT, 'mgmt@net1'],
  [
    'so was its name',
    { data: withEntry(RANGED.data), mgmt: { name: 'data', ...withEntry(RANGED.mgmt) } },
    'data',
    MGMT,
    'mgmt@net1',
  ],
  ['only the subnets contradict its key', { ...RANGED, dhcp: {} }, 'mgmt', MGMT, 'data@ mgmt@'],
])('inside an attachment, %s', (_, configs, name, address, expected) => {
  const call = { network: 'ns/data', name, ifname: 'net1', addresses: parseAddresses([address]) };
  expect(spelled(identifyOwnLink(call, attachmentsOf(configs)))).toBe(expected);
});

const PRIMARY = '10.244.1.2';
const entriesOf = (...entries) => parseNetworkStatus(JSON.stringify(entries), 'ns', []).entries;
const byKey = (link) => new Map([['ns/data net1', link]]);
const SEEN = {
  attachment: 'ns/data',
  ifname: 'net1',
  identity: { index: 9, addresses: parseAddresses([DATA]) },
};

test.each([
  ['names its link', {}, { net1: DATA }, {}, ['net1', 3, 'up']],
  ['has no interface', { interface: undefined }, { foo: DATA }, {}, ['foo', 3, 'up']],
  ['names a link that was renamed', {}, { foo: DATA }, {}, ['net1', 3, 'up']],
  [
    'names a link that changed its address',
    { mac: '02:00:00:00:00:11' },
    { net1: OTHER },
    {},
    ['net1', 3, 'up'],
  ],
  ["names another network's link", {}, { net1: MGMT }, {}, ['', undefined, 'none']],
  [
    'names a link that another has replaced',
    {},
    { net1: {} },
    { recorded: byKey(SEEN) },
    ['net1', 9, 'removed'],
  ],
  [
    'names a link that was plugged in again',
    { ips: [OTHER] },
    { net1: OTHER },
    { recorded: byKey(SEEN) },
    ['net1', 3, 'up'],
  ],
  ['names no link', {}, {}, {}, ['net1', undefined, 'none']],
  [
    'names a link that an agent once saw',
    {},
    {},
    { reported: byKey({ state: 'up' }) },
    ['net1', undefined, 'removed'],
  ],
  [
    "names KubeVirt's dummy",
    { interface: 'podabc' },
    { podabc: { ip: DATA, up: false, kind: 'dummy' }, 'abc-nic': { bridge: 7 } },
    {},
    ['podabc', 4, 'bridged'],
  ],
  ['names eth0', { interface: 'eth0', ips: [] }, {}, {}, undefined],
  ['has the primary address', { ips: [PRIMARY] }, {}, {}, undefined],
  ['names a link that has the primary address', { ips: [] }, { net1: PRIMARY }, {}, undefined],
])('an entry of network-status that %s', (_, fields, links, known, expected) => {
  const kernel = kernelOf({ eth0: PRIMARY, ...links });
  const evidence = {
    kernel,
    podAddresses: parseAddresses([PRIMARY]),
    recorded: new Map(),
    reported: new Map(),
    ...known,
  };
  const entries = secondaryEntriesOf(
    entriesOf({ name: 'ns/data', interface: 'net1', ips: [DATA], ...fields }),
  );
  const [link] = entries.map((entry) => matchLink(entry, evidence));
  expect(link && [link.ifname, link.identity?.index, stateOf(link, kernel)]).toEqual(expected);
});

test("a network-status with an earlier sandbox's primary address is not used", () => {
  const isStale = (ip) =>
    isOfAnotherSandbox(entriesOf({ default: true, ips: [ip] }), kernelOf({ eth0: PRIMARY }));
  expect([isStale(PRIMARY), isStale('10.244.1.3')]).toEqual([false, true]);
});

test("a user-defined network's address, which a virtual machine keeps, doesn't tell sandboxes apart", () => {
  const udn = { interface: 'ovn-udn1', ips: ['10.20.2.5'], default: true };
  const kernel = kernelOf({ eth0: PRIMARY, 'ovn-udn1': '10.20.2.5' });
  const isStale = (ip) => isOfAnotherSandbox(entriesOf({ interface: 'eth0', ips: [ip] }, udn), kernel);
  expect([isStale(PRIMARY), isStale('10.244.1.3')]).toEqual([false, true]);
});

test('past its burst of writes a report takes only deaths, so flapping two links gains nothing', () => {
  const bucket = new TokenBucket(2, 60_000);
  const waits = [0, 1, 2].map(() => [bucket.waitMs > 0, bucket.take()][0]);
  expect(waits).toEqual([false, false, true]);
  const report = (...states) => ({
    links: states.map((state, at) => ({ attachment: 'ns/data', interface: `net${at}`, state })),
  });
  expect(withNewlyDead(report('down', 'up', 'down'), report('up', 'down', 'removed'))).toEqual(
    report('down', 'down', 'down'),
  );
});

test('no more entries are taken than a pod may have networks, and none with an invalid name', () => {
  const names = ['a/b', 'x'.repeat(16), ...Array.from({ length: 5000 }, (_, at) => `net${at}`)];
  const entries = secondaryEntriesOf(
    entriesOf(...names.map((name) => ({ name: 'ns/data', interface: name }))),
  );
  expect(entries.map((entry) => entry.interface)).toEqual(names.slice(2, 258));
});

test("an earlier sandbox's report is not used", () => {
  const text = formatPodReport('u1', { podIP: parseAddress(PRIMARY), links: [] });
  const isUsed = (...podIPs) => parsePodReport(text, 'u1', parseAddresses(podIPs)) !== undefined;
  expect([isUsed('fd00::2', PRIMARY), isUsed(), isUsed('10.244.1.3')]).toEqual([true, true, false]);
});

const ready = (link, more = {}) => [
  { phase: 'ready', links: [{ attachment: 'ns/data', ifname: 'net1', ...link }], ...more },
];
const given = (address) => ready({ identity: { index: 3, addresses: parseAddresses([address]) } });
const madeBy = (type) => {
  const delegation = {
    ifname: 'net1',
    chain: { plugins: [{ type }] },
    result: { ips: [{ address: `${DATA}/24` }] },
  };
  return ready({}, { delegates: { delegations: [delegation] } });
};

test.each([
  ['has lost its IPv6 address', given('fd00::2'), { net1: {} }, 'no-address'],
  ['gave it to gVisor', given('fd00::2'), { eth0: {}, net1: {} }, 'up'],
  ['may have given it to a guest', given('fd00::2'), { net1: {}, tap0: { kind: 'tun' } }, 'up'],
  ['gave its IPv4 address to user space', given(DATA), { net1: {} }, 'up'],
  ['went down with its parent', given(DATA), { net1: { ip: DATA, up: false, lower: {} } }, 'no-carrier'],
  ['has no identity, and is gone', madeBy('macvlan'), {}, 'removed'],
  ['has no identity, and was renamed', madeBy('macvlan'), { storage: DATA }, 'none'],
  ['has no identity, and may never have been there', madeBy('sriov'), {}, 'none'],
])('the state of a link that %s', (_, records, links, state) => {
  const isCutOff = ({ lower }) => lower !== undefined;
  expect(reportLinks(records, kernelOf({ eth0: PRIMARY, ...links }), isCutOff, [])).toMatchObject([
    { state },
  ]);
});
