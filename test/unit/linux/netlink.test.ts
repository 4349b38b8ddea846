import fc from 'fast-check';
import { decodeFlow } from '../../../src/linux/conntrack';
import { Attributes, MalformedMessage, readMessages } from '../../../src/linux/netlink/reader';
import { encode } from '../../../src/linux/netlink/writer';
import { netfilterAttributes } from '../../../src/linux/nfnetlink';
import { decodeAddress, decodeLink } from '../../../src/linux/rtnetlink/links';
import { decodeRoute, routeDecoder, writeAddRoute } from '../../../src/linux/rtnetlink/routes';
import { decodeMarkRule, writeAddMarkRule } from '../../../src/linux/rtnetlink/routing-rules';
import { chainText, describeRule } from '../../../src/proxy/nftables/digest-text';
import { decodeElements } from '../../../src/proxy/nftables/kernel-digest';
import { address, prefix } from '../proxy/samples';

const anyBytes = (maxLength: number) => fc.uint8Array({ maxLength }).map((bytes) => Buffer.from(bytes));

function attribute(type: number, value: Buffer) {
  const header = Buffer.from(new Uint16Array([4 + value.length, type]).buffer);
  return Buffer.concat([header, value, Buffer.alloc(-value.length & 3)]);
}

/** Well-formed attributes with any content, which get much further than plain noise does. */
function anyAttributes(depth: number): fc.Arbitrary<Buffer> {
  const value = depth === 0 ? anyBytes(17) : fc.oneof(anyBytes(17), anyAttributes(depth - 1));
  const one = fc.tuple(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.nat(21)), value);
  return fc.array(one, { maxLength: 5 }).map((all) => Buffer.concat(all.map((each) => attribute(...each))));
}

function anyBody(headerBytes: number) {
  const header = fc.array(fc.constantFrom(0, 1, 2, 10, 255), {
    minLength: headerBytes,
    maxLength: headerBytes,
  });
  const whole = fc
    .tuple(header, anyAttributes(3))
    .map(([start, rest]) => Buffer.concat([Buffer.from(start), rest]));
  const cut = fc.tuple(whole, fc.nat(100)).map(([bytes, length]) => bytes.subarray(0, length));
  return fc.oneof(anyBytes(64), whole, cut);
}

test.each([
  ['a datagram', 16, readMessages],
  ['a link', 16, decodeLink],
  ['an address', 8, decodeAddress],
  ['a route', 12, decodeRoute],
  ['a policy rule', 12, decodeMarkRule],
  ['a connection', 4, decodeFlow],
  ['a chain', 4, (body) => chainText(netfilterAttributes(body))],
  ['a rule', 4, (body) => describeRule(netfilterAttributes(body))],
  ['set elements', 4, (body) => decodeElements(netfilterAttributes(body))],
])('garbage in place of %s is read or cleanly refused', (_, headerBytes, decode) => {
  const outcomes = new Set();
  for (const body of fc.sample(anyBody(headerBytes), { seed: 1, numRuns: 500 })) {
    try {
      decode(body);
      outcomes.add('read');
    } catch (error) {
      outcomes.add(error instanceof MalformedMessage ? 'refused' : `${error} for ${body.toString('hex')}`);
    }
  }
  expect(outcomes).toEqual(new Set(['read', 'refused']));
});

test('an attribute of length 0 is refused, not read for ever', () => {
  expect(() => new Attributes(Buffer.alloc(8)).list()).toThrow('a cut netlink attribute');
});

const bodyOf = (write) => readMessages(encode(write))[0].body;

test.each([
  { destination: prefix('10.96.0.1/32'), source: address('192.0.2.5'), onlink: false },
  { destination: prefix('::/0'), gateway: address('fe80::1'), onlink: true },
])('a route reads back as it was written', (fields) => {
  const route = { table: 9800, protocol: 98, linkIndex: 70_000, metric: 98, ...fields };
  expect(decodeRoute(bodyOf((writer) => writeAddRoute(writer, route)))).toEqual(route);
});

test.each([
  ['10.96.0.1', '10.96.255.2', '192.0.2.3'],
  ['fd00::1', 'fd00:ffff::2', '2001:db8::3'],
])('routes that are copies but for their destination read back as written, from %s', (...texts) => {
  const [first, ...others] = texts.map(address);
  const common = { table: 254, protocol: 98, linkIndex: 3, metric: 98, source: first, onlink: false };
  const to = (each) => ({ ...common, destination: { address: each, length: each.length * 4 } });
  const odd = [{ metric: 99 }, { table: 9800 }, { source: others[0] }].map((more) => ({
    ...to(first),
    ...more,
  }));
  const bytes = encode((writer) => {
    writeAddRoute(writer, to(first), others);
    for (const route of odd) writeAddRoute(writer, route);
  });
  const bodies = readMessages(bytes).map(({ body }) => body);
  expect(bodies.map(routeDecoder())).toEqual([...[first, ...others].map(to), ...odd]);
});

test('a policy rule reads back as it was written', () => {
  const rule = {
    family: 'IPv6',
    protocol: 98,
    priority: 980,
    mark: 0x81000000,
    mask: 0xff000000,
    table: 9801,
  } as const;
  expect(decodeMarkRule(bodyOf((writer) => writeAddMarkRule(writer, rule)))).toEqual(rule);
});
