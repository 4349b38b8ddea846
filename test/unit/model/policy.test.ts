import { POLICY_LIMITS, withinLimits } from '../../../src/model/policy/limits';
import { readPolicy } from '../../../src/model/policy/read-policy';

const POLICY_FOR = 'k8s.v1.cni.cncf.io/policy-for';

function read(spec, { policyFor = 'net', namespace = 'shop', name = 'p' } = {}) {
  return readPolicy({
    metadata: { namespace, name, uid: name, annotations: { [POLICY_FOR]: policyFor } },
    spec,
  });
}
const reasons = ({ problems }) => problems.map(({ reason }) => reason);
const ANY = [{ index: 0 }];

test.each([
  [' net, infra/vlan10 ,net,\n', ['shop/net', 'infra/vlan10'], []],
  ['net,a/b/c', ['shop/net'], ['InvalidNetworkName']],
  [' ', [], ['MissingPolicyFor']],
  [null, [], ['MissingPolicyFor']],
])('policy-for %j names %j', (policyFor, attachments, expected) => {
  const policy = read({}, { policyFor });
  expect([policy.attachments, reasons(policy)]).toEqual([attachments, expected]);
});

test("a policy in the gateways' namespace says that it has no effect", () => {
  const policy = read({}, { namespace: 'byway-gateways' });
  expect([policy.attachments, reasons(policy)]).toEqual([[], ['PolicyNotEnforced']]);
});

test.each([
  [undefined, [], undefined],
  [{ egress: [] }, [], undefined],
  [{ egress: [{}], policyTypes: [] }, [], ANY],
  [{ ingress: [{}], egress: [{}], policyTypes: ['Egress'] }, undefined, ANY],
  [{ ingress: null, egress: null, policyTypes: ['ingress', ' EGRESS'] }, [], []],
  [{ ingress: [{ from: [], ports: null }] }, ANY, undefined],
])('%j isolates as a NetworkPolicy would', (spec, ingress, egress) => {
  const policy = read(spec);
  expect([policy.ingress, policy.egress, policy.problems]).toEqual([ingress, egress, []]);
});

test('a rule as people type it reads as the clean one', () => {
  const rule = (port, protocol, cidr, matchLabels) => ({
    ingress: [
      { ports: [{ port, protocol }], from: [{ ipBlock: { cidr } }, { podSelector: { matchLabels } }] },
    ],
  });
  expect(read(rule('80', 'udp', ' 192.0.2.9/24', { v: 1, on: true }))).toEqual(
    read(rule(80, 'UDP', '192.0.2.0/24', { on: 'true', v: '1' })),
  );
});

test('selectors share an ID only if they select the same pods', () => {
  const idOf = (peer, namespace = 'shop') =>
    read({ ingress: [{ from: [peer] }] }, { namespace }).ingress[0].peers.selectors[0].id;
  const podSelector = { matchLabels: { app: 'web' } };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } };
  expect(idOf({ podSelector, namespaceSelector }, 'other')).toBe(idOf({ podSelector }));
  const others = [
    idOf({ podSelector }),
    idOf({ podSelector }, 'other'),
    idOf({ podSelector, namespaceSelector: {} }),
    idOf({ namespaceSelector: podSelector }),
    idOf({ podSelector: {} }),
    idOf({ namespaceSelector: {} }),
  ];
  expect(new Set(others).size).toBe(others.length);
});

test.each([
  [null, 'spec.ingress[0] is null'],
  [{ form: [] }, 'unknown field "form"'],
  [{ to: [] }, 'unknown field "to"'],
  [{ from: { podSelector: {} } }, 'must be a list'],
  [{ from: [{}] }, 'from[0] must have either'],
  [{ from: [{ podSelector: null }] }, 'from[0] must have either'],
  [{ from: [{ podSelector: {}, ipBlock: { cidr: '::/0' } }] }, 'from[0] must have either'],
  [{ from: [{ podSelector: { app: 'web' } }] }, 'unknown field "app"'],
  [{ from: [{ podSelector: { matchLabels: { app: null } } }] }, 'no valid label value'],
  [{ from: [{ podSelector: { matchLabels: { v: 1.1 } } }] }, 'no valid label value'],
  [{ from: [{ podSelector: { matchExpressions: [{ key: 'a', operator: 'NotIn' }] } }] }, 'must not be empty'],
  [{ from: [{ podSelector: { matchExpressions: [{ key: 'a', operator: 'Is' }] } }] }, 'operator is "Is"'],
  [{ from: [{ ipBlock: { cidr: '192.0.2.0/33' } }] }, 'cidr is "192.0.2.0/33"'],
  [{ from: [{ ipBlock: { cidr: '192.0.2.0/24', except: ['192.0.3.0/28'] } }] }, 'not inside'],
  [{ ports: [{ port: 0 }] }, 'port is 0'],
  [{ ports: [{ port: 65_536 }] }, 'port is 65536'],
  [{ ports: [{ port: '80-90' }] }, 'port is "80-90"'],
  [{ ports: [{ protocol: 'ICMP' }] }, 'protocol is "ICMP"'],
  [{ ports: [{ port: 90, endPort: 80 }] }, 'must be from 90'],
  [{ ports: [{ port: 'web', endPort: 80 }] }, 'needs a port that is a number'],
  [{ ports: [{ endPort: 80 }] }, 'needs a port that is a number'],
  [{ ports: [{ protocol: '\u001b[2J' }] }, '\\u001b'],
])('the rule %j allows nothing, and leaves the next as it is', (rule, cause) => {
  const policy = read({ ingress: [rule, {}] });
  expect(policy.ingress).toEqual([{ index: 1 }]);
  expect(policy.problems).toMatchObject([{ reason: 'InvalidPolicy', cause: expect.stringContaining(cause) }]);
});

test.each([
  [{ podselector: { matchLabels: { app: 'web' } } }, 0, []],
  [{ egres: [] }, 0, []],
  [{ podSelector: { matchLabels: { app: 'web', 'no key': 'x' } } }, 1, undefined],
  [{ podSelector: 'app=web' }, 0, undefined],
  [{ policyTypes: ['Ingres'] }, 0, []],
])(
  'with %j a policy isolates at least the pods that were meant, and allows nothing',
  (spec, requirements, egress) => {
    const policy = read({ ...spec, ingress: [{}] });
    expect([policy.podSelector.length, policy.ingress, policy.egress]).toEqual([requirements, [], egress]);
    expect(reasons(policy)).toEqual(['InvalidPolicy']);
  },
);

test('past either limit a policy allows nothing, and takes no room from others', () => {
  const sized = (name, size) => {
    const [from, ports] = [Array(size / 100).fill({ podSelector: {} }), Array(100).fill({ port: 1 })];
    return read({ ingress: [{ from, ports }] }, { name });
  };
  const { policy: most, namespace } = POLICY_LIMITS;
  const fitting = Array.from({ length: namespace / most }, (_, at) => sized(`b${at}`, most));
  const judged = withinLimits([sized('c', 100), ...fitting, sized('a', most + 100)]);
  expect(judged.map((policy) => [policy.ingress.length, ...reasons(policy)])).toEqual([
    [0, 'PolicyTooLarge'],
    ...fitting.map(() => [1]),
    [0, 'NamespaceLimitExceeded'],
  ]);
});

test('a namespace has a limit of different selectors', () => {
  const selecting = (name, count) => {
    const from = Array.from({ length: count }, (_, at) => ({ podSelector: { matchLabels: { n: at } } }));
    return read({ ingress: [{ from }] }, { name });
  };
  const most = POLICY_LIMITS.selectors;
  const judged = withinLimits([selecting('a', most), selecting('b', most + 1), selecting('c', most)]);
  expect(judged.map(reasons)).toEqual([[], ['NamespaceLimitExceeded'], []]);
});

test('a policy for several attachments shares no selector with one for others', () => {
  const spec = { ingress: [{ from: [{ podSelector: {} }] }] };
  const ids = ['a', 'a,b', 'b, a', 'a,c'].map(
    (policyFor) => read(spec, { policyFor }).ingress[0].peers.selectors[0].id,
  );
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 1, 3]);
});
