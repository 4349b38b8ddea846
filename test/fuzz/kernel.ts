/** What the kernel and iptables-save answer. */
import assert from 'node:assert/strict';
import { decodeFlow } from '../../src/linux/conntrack';
import { decodeEntry } from '../../src/linux/conntrack-entries';
import { decodeNeighbour } from '../../src/linux/neighbours/cache';
import { addressInAnswer } from '../../src/linux/neighbours/frames';
import { decodeNeighbourTimers } from '../../src/linux/neighbours/timers';
import { Attributes, MalformedMessage, readMessages } from '../../src/linux/netlink/reader';
import { encode } from '../../src/linux/netlink/writer';
import { decodeAddress, decodeLink } from '../../src/linux/rtnetlink/links';
import { decodeRoute, routeDecoder } from '../../src/linux/rtnetlink/routes';
import { decodeMarkRule } from '../../src/linux/rtnetlink/routing-rules';
import { decodeClass } from '../../src/linux/rtnetlink/traffic-control';
import { FAMILIES, familyOf, isAddress } from '../../src/model/net/address';
import { parseListing } from '../../src/proxy/iptables/listing';
import { chainText, describeRule } from '../../src/proxy/nftables/digest-text';
import { decodeElements } from '../../src/proxy/nftables/kernel-digest';
import { ofText, type FuzzTarget, unlessRefused } from './target';

/** Attributes by type: hex, or more attributes. */
type Tree = { [type: number]: string | Tree };

/** A message's body: a fixed header in hex, and attributes. */
export function body(header: string, tree: Tree): Buffer {
  return encode((writer) => {
    const write = (level: Tree): void =>
      Object.entries(level).forEach(([type, value]) =>
        typeof value === 'string'
          ? writer.hex(Number(type), value)
          : writer.nested(Number(type), () => write(value)),
      );
    writer.raw(Buffer.from(header, 'hex'));
    write(tree);
  });
}

function ofBody<T>(
  seeds: Buffer[],
  decode: (body: Buffer) => T | undefined,
  check: (value: T, input: Buffer) => void = () => {},
): FuzzTarget {
  return {
    seeds,
    check(input) {
      const value = unlessRefused(() => decode(input), MalformedMessage);
      if (value !== undefined) check(value, input);
    },
  };
}

const text = (value: string): string => Buffer.from(`${value}\0`).toString('hex');
const [ONE, V4, V6] = ['01000000', '0a010005', `fd${'0'.repeat(29)}5`];
const ROUTE = body('02180000fe02000100000000', { 1: V4, 4: ONE, 5: V4, 6: ONE, 7: V4, 15: ONE });
const TUPLE = { 1: { 1: V4, 2: V4 }, 2: { 1: '11', 2: '0050', 3: '1f90' } };
const VERDICT = { 2: { 1: 'fffffffc', 2: text('pick-2') } };
const LISTING = `*nat\n:OUTPUT ACCEPT [0:0]\n:BYWAY-SERVICES - [0:0]\n-A OUTPUT -j BYWAY-SERVICES
-A BYWAY-SERVICES -d ::0.1.0.2/128 -j DNAT\nCOMMIT\n# Table \`filter' is incompatible\n`;

export const KERNEL_TARGETS = {
  'netlink-messages': ofBody(
    [encode((writer) => [24, 3].forEach((type) => writer.message(type, 0, () => writer.u32(1, 1))))],
    readMessages,
    (messages, input) =>
      assert(messages.reduce((bytes, each) => bytes + 16 + each.body.length, 0) <= input.length),
  ),
  'netlink-link': ofBody([body('00'.repeat(16), { 1: '020000000001', 3: text('net1') })], decodeLink),
  'netlink-address': ofBody(
    [body(`02188000${ONE}`, { 1: V4, 2: V4 }), body(`0a404000${ONE}`, { 1: V6 })],
    decodeAddress,
    ({ address, prefixLength }) => assert(isAddress(address) && prefixLength <= address.length * 4),
  ),
  'netlink-route': ofBody(
    [ROUTE],
    (input) => [ROUTE, input].map(routeDecoder())[1],
    (route, input) => {
      const { address, length } = route.destination;
      const { gateway = address, source = address } = route;
      assert.deepEqual(route, decodeRoute(input));
      assert(isAddress(address) && length <= address.length * 4);
      assert(gateway.length === address.length && source.length === address.length);
    },
  ),
  'netlink-rule': ofBody(
    [body('020000000000000100000000', { 6: ONE, 10: ONE, 15: ONE, 16: ONE, 21: '01' })],
    decodeMarkRule,
  ),
  'netlink-neighbour': ofBody(
    [body(`02000000${ONE}20000000`, { 1: V4 }), body(`0a000000${ONE}02008000`, { 1: V6 })],
    decodeNeighbour,
    ({ address }) => assert(isAddress(address)),
  ),
  'netlink-timers': ofBody(
    [body('02000000', { 6: { 1: ONE, 4: `${ONE}00000000`, 10: ONE } })],
    decodeNeighbourTimers,
    ([, timers]) => assert(Object.values(timers).every(Number.isInteger)),
  ),
  'neighbour-answer': ofBody(
    [Buffer.alloc(42, 1), Buffer.alloc(86, 1)],
    (frame) => FAMILIES.map((family) => [family, addressInAnswer(frame, family)] as const),
    (answers) =>
      assert(
        answers.every(
          ([family, address]) => !address || (isAddress(address) && familyOf(address) === family),
        ),
      ),
  ),
  'netlink-class': ofBody(
    [{}, { 6: ONE + ONE }].map((rate) =>
      body('00'.repeat(20), { 1: text('htb'), 2: { 1: ONE.repeat(11), ...rate } }),
    ),
    decodeClass,
  ),
  'netlink-flow': ofBody([body('02000000', { 1: TUPLE, 2: TUPLE, 8: ONE })], decodeFlow, (flow) =>
    assert(isAddress(flow.address) && isAddress(flow.replyAddress)),
  ),
  'netlink-entry': ofBody(
    [body('02000000', { 1: TUPLE, 2: TUPLE, 3: '00000020', 8: ONE })],
    decodeEntry,
    ({ entry }) => assert(isAddress(entry.original[0]) && isAddress(entry.reply[2])),
  ),
  'nftables-elements': ofBody([body('', { 3: { 1: { 1: { 1: V4 }, 2: VERDICT } } })], (input) =>
    decodeElements(new Attributes(input)),
  ),
  'nftables-chain': ofBody(
    [body('', { 3: text('dispatch'), 4: { 1: ONE, 2: ONE }, 5: ONE, 7: text('nat') })],
    (input) => chainText(new Attributes(input)),
  ),
  'nftables-rule': ofBody(
    [body('', { 2: text('dispatch'), 4: { 1: { 1: text('cmp'), 2: { 2: ONE, 3: VERDICT } } } })],
    (input) => describeRule(new Attributes(input)),
  ),
  'iptables-listing': ofText([LISTING], (listing) => {
    const { chains, jumps } = parseListing(listing);
    // These are the chains that Byway may delete.
    for (const name of [...chains.map((chain) => chain.name), ...jumps.map(({ to }) => to)]) {
      assert.match(name, /^BYWAY-\S*$/);
    }
  }),
};
