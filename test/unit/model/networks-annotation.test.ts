import fc from 'fast-check';
import { parseAddress } from '../../../src/model/net/address';
import { describeError } from '../../../src/model/errors';
import { MAX_NETWORKS, parseNetworksAnnotation } from '../../../src/model/npwg/networks-annotation';
import { unknownNetworkKeys } from '../../../src/model/npwg/unknown-network-keys';

const parse = (text) => parseNetworksAnnotation(text, 'team');
const one = (keys) => JSON.stringify([{ name: 'a', ...keys }]);

function refusal(text) {
  try {
    parse(text);
  } catch (error) {
    return describeError(error);
  }
  return undefined;
}

test.each([undefined, '', ' \n', ',', '[]', '\ufeff[ ]\r\n'])('%j asks for nothing', (text) => {
  expect(parse(text)).toEqual([]);
});

test.each([
  'a@foo,other/b,a',
  ' a @ foo , other / b , a , ',
  '\ufeffa@foo,\r\nother/b,\r\na\r\n',
  'a@foo\nother/b\na\n',
  '[{"name":"a","interface":"foo"},{"name":"b","namespace":"other"},{"name":"a"}]',
  '\ufeff[\r\n{"Name":" a ","INTERFACE":"foo",},\r\n{"name":"other/b"},{"name":"a","namespace":"","x":1},\r\n]',
  '[{"name":"a","interface":"foo","ips":null},{"name":"b","namespace":"other","ips":[]},{"name":"a","mac":""}]',
])('%j is three interfaces, of which the named one uses up a position', (text) => {
  expect(parse(text)).toEqual([
    { attachment: 'team/a', interface: 'foo' },
    { attachment: 'other/b', interface: 'net2' },
    { attachment: 'team/a', interface: 'net3' },
  ]);
});

test('every key, in its canonical spelling', () => {
  const text = one({
    IPs: [' 10.1.0.5/24', 'FD00:0::A'],
    mac: '02-AB-00-00-00-01',
    'infiniband-guid': '248A.0703.008D.AE2F',
    portmappings: [{ HostPort: 80, ContainerPort: 8080, Protocol: 'UDP', HostIP: '' }],
    bandwidth: { IngressRate: 1000, ingressBurst: 2000 },
    'cni-args': { Spoofchk: 'on, ]' },
    'default-route': ['10.1.0.1/24', 'FD00::1'],
    deviceId: '0000:18:02.5',
  });
  expect(parse(text)).toEqual([
    {
      attachment: 'team/a',
      interface: 'net1',
      ips: ['10.1.0.5/24', 'fd00::a'],
      mac: '02:ab:00:00:00:01',
      infinibandGUID: '24:8a:07:03:00:8d:ae:2f',
      portMappings: [{ hostPort: 80, containerPort: 8080, protocol: 'udp' }],
      bandwidth: { ingressRate: 1000, ingressBurst: 2000, egressRate: 0, egressBurst: 0 },
      cniArgs: { Spoofchk: 'on, ]' },
      defaultRoute: [parseAddress('10.1.0.1'), parseAddress('fd00::1')],
      deviceID: '0000:18:02.5',
    },
  ]);
});

test.each([
  ['a b', 'entry 1: "team/a b" is not a namespace/name'],
  ['a,Storage', 'entry 2: "team/Storage" is not a namespace/name'],
  ['x/y/z', '"x/y/z" is not a namespace/name'],
  ['a@b@c', 'is not [namespace/]name[@interface]'],
  ['a@', 'is not [namespace/]name[@interface]'],
  ['a@../../x', 'interface "../../x" must be'],
  ['a@..', 'interface ".." must be'],
  ['a@sixteen-letters1', 'must be 1 to 15'],
  ['a@net2,b', 'entries 1 and 2 both get interface net2'],
  ['a\u001b[2J', '"a [2J" is not valid JSON'],
  ['{"name":"a"}', 'must be a list'],
  ['["a"]', '"a" is not an object with a "name"'],
  ['[{}]', 'it has no name'],
  ['[{"name":"a","Name":"b"}]', 'one key with two values'],
  [one({ name: 'x/a', namespace: 'y' }), 'x/a contradicts "namespace": "y"'],
  [one({ ips: '10.0.0.1' }), '"ips" must be a list of strings'],
  [one({ ips: ['10.0.0.1;MAC=x'] }), 'in "ips" is not an IP address'],
  [one({ ips: ['010.0.0.1'] }), 'in "ips" is not an IP address'],
  [one({ mac: '02:00:00' }), 'in "mac" is not a hardware address'],
  [one({ portMappings: [{ hostPort: 70000, containerPort: 1 }] }), '"hostPort" must be a whole number'],
  [one({ bandwidth: { ingressRate: '1M' } }), '"ingressRate" must be a number'],
  [one({ 'default-route': ['10.0.0.1', '10.0.0.2'] }), 'two gateways of one address family'],
  ['[{"name":"a","default-route":[]},{"name":"b","default-route":[]}]', 'team/a and team/b each have'],
  ['['.repeat(100), 'nested more than 64 deep'],
  ['a,'.repeat(MAX_NETWORKS + 1), 'more than the limit of 256'],
])('%.60j is refused with its cause', (text, cause) => {
  expect(refusal(text)).toContain('read annotation k8s.v1.cni.cncf.io/networks');
  expect(refusal(text)).toContain(cause);
});

const label = fc.stringMatching(/^[a-z][a-z0-9]{0,8}$/);
const space = fc.constantFrom('', ' ', '\t', '  ');
const entries = fc.array(
  fc.record({
    name: label,
    namespace: fc.option(label),
    named: fc.boolean(),
    pad: space,
    upper: fc.boolean(),
  }),
  { maxLength: 8 },
);

test('any list means the same in both forms, however it is spaced', () => {
  const separator = fc.constantFrom(',', ',\n', '\r\n,', ' , ');
  const property = fc.property(entries, separator, fc.boolean(), (list, comma, trailing) => {
    const join = (items) => items.join(comma) + (trailing && items.length > 0 ? comma : '');
    const short = list.map(({ name, namespace, named, pad }, index) =>
      [pad, namespace ? `${namespace}/` : '', name, pad, named ? `@if${index}` : ''].join(''),
    );
    const long = list.map(({ name, namespace, named, pad, upper }, index) =>
      JSON.stringify({ [upper ? 'NAME' : 'name']: name, namespace, interface: named ? `if${index}` : pad }),
    );
    const expected = list.map(({ name, namespace, named }, index) => ({
      attachment: `${namespace ?? 'team'}/${name}`,
      interface: named ? `if${index}` : `net${index + 1}`,
    }));
    expect(parse(join(short))).toEqual(expected);
    expect(parse(`[${join(long)}]`)).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});

test('any input is either refused by name or gives names that are safe in a path', () => {
  const keys = fc.constantFrom('name', 'namespace', 'interface', 'ips', 'mac', 'bandwidth', 'portMappings');
  const hostile = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'ab./@, \n\0-') }),
    fc.dictionary(keys, fc.jsonValue()).map(one),
  );
  const property = fc.property(hostile, (text) => {
    const message = refusal(text);
    if (message !== undefined) return expect(message).toMatch(/^read annotation [ -~]+$/);
    for (const request of parse(text)) {
      expect(request.attachment).toMatch(/^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/);
      expect(request.interface).toMatch(/^(?!\.\.?$)[^/\s]{1,15}$/);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

describe('an unknown key', () => {
  test.each([
    [{ default_route: [] }, 'default-route'],
    [{ ip: '192.0.2.1' }, 'ips'],
    [{ macAddress: '02:00:00:00:00:01' }, 'mac'],
    [{ namspace: 'infra' }, 'namespace'],
    [{ Bandwidth: { ingresRate: 1 } }, 'ingressRate'],
    [{ portMappings: [{ hostPort: 1, containerPort: 1, protocl: 'udp' }] }, 'protocol'],
    [{ colour: 'red' }, undefined],
  ])('in %j is accepted, and reported as a slip for %s', (keys, meant) => {
    expect(parse(one(keys))).toHaveLength(1);
    const guesses = unknownNetworkKeys(one(keys)).map(({ cause }) => /did you mean "(.*)"/.exec(cause)?.[1]);
    expect(guesses).toEqual([meant]);
  });

  test.each([undefined, 'a@b,c', '[{"ip"', one({ IPs: [], 'cni-args': { any: 1 }, bandwidth: null })])(
    'is not in %j',
    (text) => expect(unknownNetworkKeys(text)).toEqual([]),
  );
});
