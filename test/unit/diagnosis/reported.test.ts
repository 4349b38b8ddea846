import { trimAttachment } from '../../../src/diagnosis/objects/attachment';
import { trimInstance } from '../../../src/diagnosis/objects/instance';
import { trimPod } from '../../../src/diagnosis/objects/pod';
import { AddressIndex } from '../../../src/diagnosis/reported/address-index';
import { MIGRATION_GRACE_MS } from '../../../src/diagnosis/reported/guest-readiness';
import { ReportJudge } from '../../../src/diagnosis/reported/judge';
import { Annotation, INSTANCE_LABEL } from '../../../src/model/api/names';
import { dataOf, recordsIn } from '../../../src/model/api/reporter-records';
import { MAX_NETWORKS } from '../../../src/model/npwg/networks-annotation';

const NETWORKS = [{ name: 'data', multus: { networkName: 'net' } }];
const HEARD = 'domain, guest-agent';

function instance(status = {}, { uid = 'vm', namespace = 'shop', ...spec } = {}) {
  const metadata = { namespace, name: uid, uid };
  return trimInstance({
    metadata,
    spec: { networks: NETWORKS, ...spec },
    status: { nodeName: 'n1', ...status },
  });
}
const reporting = (ipAddresses, more = {}) => ({
  interfaces: [{ name: 'data', ipAddresses, infoSource: HEARD, ...more }],
});

function pod(name, options = {}) {
  const {
    namespace = 'shop',
    of = 'vm',
    owner = of,
    node = 'n1',
    ready = true,
    ips,
    seen,
    probeSeconds,
  } = options;
  const { links = [{ name: 'shop/net', interface: 'net1', ips }] } = options;
  const report = seen && {
    uid: name,
    attached: options.attached,
    links: [{ attachment: 'shop/net', interface: 'net1', state: 'up', ...seen }],
  };
  return trimPod({
    metadata: {
      ...{ namespace, name, uid: name, deletionTimestamp: options.terminating ? 'now' : undefined },
      labels: of ? { [INSTANCE_LABEL]: of } : {},
      ownerReferences: owner ? [{ uid: owner, controller: true }] : undefined,
      annotations: {
        [Annotation.NetworkStatus]: JSON.stringify(links),
        [Annotation.PodStatus]: JSON.stringify(report),
      },
    },
    spec: { nodeName: node, containers: [{ readinessProbe: { initialDelaySeconds: probeSeconds } }] },
    status: {
      podIPs: [{ ip: '10.244.0.9' }],
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
    },
  });
}

/** Each call judges the objects given, with the records that the calls before it left. */
function history({ configs = {}, networkOf = (name) => name, isolated = false } = {}) {
  const attachments = new Map(
    Object.entries({ net: {}, ...configs }).map(([name, config]) => [
      `shop/${name}`,
      trimAttachment({
        metadata: { namespace: 'shop', name },
        spec: { config: JSON.stringify({ type: 'macvlan', master: name, ...config }) },
      }),
    ]),
  );
  const none = () => [];
  const owners = {
    ...{ networkOf, attachment: (name) => attachments.get(name), attachments: () => attachments },
    ...{
      pools: none,
      classes: none,
      serviceCIDRs: none,
      globalNamespacesOn: () => (isolated ? [] : undefined),
    },
    ...{ podAddress: () => undefined, isNodeAddress: () => false, isClusterIP: () => false },
  };
  let records = [];
  return (objects, nowMs = 0) => {
    const index = new AddressIndex();
    for (const each of objects) index['interfaces' in each ? 'updateInstance' : 'updatePod'](undefined, each);
    for (const [uid, record] of records) index.setRecord(uid, record);
    const judge = new ReportJudge(index, owners);
    const verdicts = [...index.reporters()]
      .map((uid) => [uid, judge.verdictOn(uid, nowMs)])
      .filter(([, each]) => each);
    records = verdicts.map(([uid, { record }]) => [uid, record]);
    return Object.fromEntries(verdicts.map(([uid, { backend }]) => [uid, backend]));
  };
}
const at = (backend) =>
  backend.links
    .flatMap(({ IPv4, IPv6, failures = {} }) => [!failures.IPv4 && IPv4, !failures.IPv6 && IPv6])
    .filter(Boolean);
const refused = (backend) => backend.links.flatMap((link) => link.refused ?? []).map(({ use }) => use);

describe("a guest's address", () => {
  test.each([
    [
      'the first usable one',
      reporting(['127.0.0.1', '255.255.255.255', 'x', ' 10.1.0.5/24', 'fe80::1%2']),
      undefined,
      ['10.1.0.5'],
    ],
    ["the launcher's before others", reporting(['10.1.0.9', '10.1.0.5']), ['10.1.0.5'], ['10.1.0.5']],
    [
      "the launcher's while no agent is heard",
      reporting([], { infoSource: 'domain' }),
      ['10.1.0.5'],
      ['10.1.0.5'],
    ],
    ["the launcher's before there is a status", {}, ['10.1.0.5'], ['10.1.0.5']],
    [
      "not the launcher's in a family that the guest lacks",
      reporting(['10.1.0.5']),
      ['10.1.0.5', 'fd01::5'],
      ['10.1.0.5'],
    ],
    [
      'the one of its hardware address, not a temporary one',
      reporting(['fd01::1234', 'fd01::ff:fe00:1'], { mac: '02:00:00:00:00:01' }),
      undefined,
      ['fd01::ff:fe00:1'],
    ],
    [
      "none of another interface's",
      { interfaces: [{ ipAddresses: ['10.1.0.5'] }, { name: 'default', ipAddresses: ['10.0.2.2'] }] },
      undefined,
      [],
    ],
  ])('is %s', (_, status, ips, expected) => {
    expect(at(history()([instance(status), pod('a', { ips })]).vm)).toEqual(expected);
  });

  test('stays when the guest adds others or its agent falls silent, and goes when the agent says so', () => {
    const judge = history();
    const after = (status) => at(judge([instance(status), pod('a')]).vm);
    expect(after(reporting(['fd01::5']))).toEqual(['fd01::5']);
    expect(after(reporting(['fd01::4', 'fd01::5']))).toEqual(['fd01::5']);
    expect(after(reporting([], { infoSource: 'domain' }))).toEqual(['fd01::5']);
    expect(after(reporting([]))).toEqual([]);
  });

  test('is one of 16 in each family, however many it reports', () => {
    const many = Array.from({ length: 50_000 }, (_, n) => `10.1.${n >> 8}.${n & 255}`);
    const vm = instance(reporting([...many, 'fd01::5']));
    expect(vm.interfaces[0].addresses).toHaveLength(17);
    expect(at(history()([vm, pod('a')]).vm)).toEqual(['10.1.0.0', 'fd01::5']);
  });

  test('counts on a hot-plugged interface once the launcher has the link, and until it is unplugged', () => {
    const status = reporting(['10.1.0.5']);
    expect(history()([instance(status), pod('a', { links: [] })]).vm.links).toEqual([]);
    const domain = { devices: { interfaces: [{ name: 'data', state: 'absent' }] } };
    expect(at(history()([instance(status, { domain }), pod('a')]).vm)).toEqual([]);
  });

  test('is not taken from a network that stands in for the pod network', () => {
    const networks = [{ name: 'data', multus: { networkName: 'net', default: true } }];
    expect(
      at(history()([instance(reporting(['10.0.2.2']), { networks }), pod('a', { ips: ['10.1.0.5'] })]).vm),
    ).toEqual(['10.1.0.5']);
  });
});

test.each([
  ['of another namespace', { namespace: 'other' }],
  ['that has another owner', { owner: 'replica-set' }],
  ["that isn't among the active pods", { owner: null }],
])('a pod %s is no launcher, whatever its label', (_, options) => {
  const vm = instance({ ...reporting(['10.1.0.5']), activePods: { a: 'n1' } });
  expect(history()([vm, pod('forger', options)])).toEqual({});
  expect(history()([vm, pod('forger', options), pod('a', { owner: null })]).vm.name).toBe('a');
});

test('a pod has no more links than it can ask for, whatever its network-status lists', () => {
  const links = Array.from({ length: 15_000 }, () => ({ name: 'shop/net' }));
  expect(pod('a', { links }).links).toHaveLength(MAX_NETWORKS);
});

test("records with huge names don't keep the others out of their ConfigMap", () => {
  const record = (link) => ({ addresses: [{ attachment: 'shop/net', link, address: '0a010005' }] });
  const huge = [1, 2, 3, 4, 5].map((n) => [`huge-${n}`, record('é'.repeat(120_000))]);
  const data = dataOf([...huge, ['plain', record('net1')]]);
  expect(Buffer.byteLength(JSON.stringify(data))).toBeLessThan(2 ** 20);
  expect(Object.fromEntries(recordsIn(data)).plain).toEqual(record('net1'));
});

describe('as it migrates, a guest', () => {
  const unready = { conditions: [{ type: 'Ready', status: 'False' }] };
  const moved = (options) => [
    instance({ nodeName: 'n2', ...unready }),
    pod('b', { node: 'n2', ready: false, ...options }),
  ];

  test.each([0, 120])(
    "is ready for the grace period and its probe's delay of %d s, and no longer",
    (probeSeconds) => {
      const judge = history();
      judge([instance(reporting(['10.1.0.5'])), pod('a')]);
      const endMs = 5 + MIGRATION_GRACE_MS + probeSeconds * 1000;
      const verdicts = [5, endMs - 1, endMs, endMs + 1].map(
        (nowMs) => judge(moved({ probeSeconds }), nowMs).vm,
      );
      expect(verdicts.map(({ ready }) => ready)).toEqual([true, true, false, false]);
      expect(at(verdicts[1])).toEqual(['10.1.0.5']);
    },
  );

  test("doesn't become ready if it wasn't", () => {
    const judge = history();
    judge([instance({ ...reporting(['10.1.0.5']), ...unready }), pod('a', { ready: false })]);
    expect(judge(moved()).vm.ready).toBe(false);
  });

  test('stays while its source terminates, its link goes, or the migration pauses it', () => {
    const paused = { conditions: [{ type: 'Paused', status: 'True', reason: 'PausedByMigrationMonitor' }] };
    for (const source of [{ terminating: true }, { seen: { state: 'removed' } }]) {
      const judge = history();
      judge([instance(reporting(['10.1.0.5'])), pod('a')]);
      const { vm } = judge([
        instance({ ...reporting(['10.1.0.5']), ...paused }),
        pod('a', source),
        pod('b', { node: 'n2', ready: false }),
      ]);
      expect([vm.ready, vm.terminating, at(vm)]).toEqual([true, false, ['10.1.0.5']]);
    }
  });
});

describe('an address that two report', () => {
  const guest = (uid, addresses, options = {}) => [
    instance(reporting(addresses), { uid, ...options }),
    pod(`${uid}-pod`, { of: uid, ...options }),
  ];

  test('is refused to both if neither had it first, also as a further address', () => {
    const { one, two } = history()([
      ...guest('one', ['10.1.0.4', '10.1.0.5']),
      ...guest('two', ['10.1.0.5']),
    ]);
    expect([at(one), at(two)]).toEqual([['10.1.0.4'], []]);
    expect(two.links[0].refused).toMatchObject([{ by: 'virtual machine one' }]);
  });

  test.each([
    ['a PodNetwork', { configs: { other: {} }, networkOf: () => 'joined' }, ['taken']],
    ["the nodes' link", { configs: { other: { master: 'net' } } }, ['taken']],
    ['nothing', { configs: { other: {} } }, []],
  ])('on two attachments that share %s', (_, cluster, expected) => {
    const other = pod('other', { of: null, links: [{ name: 'shop/other', ips: ['10.1.0.5'] }] });
    expect(refused(history(cluster)([other, ...guest('vm', ['10.1.0.5'])]).vm)).toEqual(expected);
  });

  test.each([
    ['its network-status', {}],
    ["its agent's report too", { seen: { addresses: ['10.1.0.5'] }, attached: true }],
  ])('is not blocked by a pod that isolation keeps off the network, and that forges %s', (_, forged) => {
    const forger = pod('forger', { of: null, namespace: 'other', ips: ['10.1.0.5'], ...forged });
    expect(at(history({ isolated: true })([forger, ...guest('vm', ['10.1.0.5'])]).vm)).toEqual(['10.1.0.5']);
  });

  test.each([
    ['stays with the first where no IPAM can have given it', {}, '10.1.0.5', []],
    ['goes to the pod that DHCP gives it', { ipam: { type: 'dhcp' } }, '10.1.0.5', ['taken']],
    ['stays with the first in a family that DHCP lacks', { ipam: { type: 'dhcp' } }, 'fd01::5', []],
    ['goes to the pod that an unknown IPAM gives it', { ipam: { type: 'other' } }, 'fd01::5', ['taken']],
  ])('%s', (_, net, address, expected) => {
    const judge = history({ configs: { net } });
    expect(at(judge(guest('vm', [address])).vm)).toEqual([address]);
    expect(at(judge([...guest('vm', [address]), ...guest('late', [address])]).vm)).toEqual([address]);
    const given = pod('given', { of: null, ips: [address] });
    expect(refused(judge([given, ...guest('vm', [address])]).vm)).toEqual(expected);
  });

  test("is lost by a guest that migrated with it, once IPAM gives it to another guest's launcher", () => {
    const judge = history({ configs: { net: { ipam: { type: 'whereabouts', range: '10.1.0.0/24' } } } });
    const vm = instance(reporting(['10.1.0.5']));
    judge([vm, pod('a', { ips: ['10.1.0.5'] })]);
    const moved = [vm, pod('b', { ips: ['10.1.0.6'] })];
    expect(at(judge(moved).vm)).toEqual(['10.1.0.5']);
    const other = guest('other', [], { ips: ['10.1.0.5'], seen: { state: 'bridged' } });
    expect(refused(judge([...moved, ...other]).vm)).toEqual(['taken']);
  });
});

describe("a pod's late address", () => {
  const late = (seen, options) => pod('a', { of: null, ips: ['10.1.0.5'], seen, ...options });

  test('serves the family that IPAM left out, and is kept for the return of a dead link', () => {
    const judge = history();
    expect(at(judge([late({ addresses: ['10.1.0.5', '10.1.0.6', 'fd01::5'] })]).a)).toEqual([
      '10.1.0.5',
      'fd01::5',
    ]);
    const { a, vm } = judge([late({ state: 'no-carrier' }), instance(reporting(['fd01::5'])), pod('b')]);
    expect([at(a), refused(vm)]).toEqual([[], ['taken']]);
  });

  test("is never an unstable one, or a gateway's", () => {
    const addresses = ['10.1.0.5', 'fd01::5'];
    const gateway = pod('vlan-0a1b2c', { of: null, namespace: 'byway-gateways', seen: { addresses } });
    expect(history()([late({ addresses, unstable: ['fd01::5'] }), gateway])).toEqual({});
  });
});
