/** The kernel's events, and its answers to questions about one thing. */
import assert from 'node:assert/strict';
import { decodeEvent } from '../../src/linux/conntrack-events';
import { MalformedMessage } from '../../src/linux/netlink/reader';
import type { Netns } from '../../src/linux/netns';
import { readLinkCounters } from '../../src/linux/rtnetlink/link-counters';
import { listRawDefaultRoutes } from '../../src/linux/rtnetlink/routes';
import { readAffinity } from '../../src/proxy/nftables/affinity-entries';
import { readDrops } from '../../src/proxy/nftables/policy/drops';
import { POLICY_TABLE } from '../../src/proxy/nftables/policy/tables';
import { tableFor } from '../../src/proxy/nftables/set-keys';
import { body } from './kernel';
import { type FuzzTarget, unlessRefused } from './target';
import { ADDRESS, assertInteger } from './values';

/** A namespace whose kernel answers every question with this one message. */
export function answering(message: Buffer): Netns {
  const socket = {
    query: (_action: string, _request: Buffer, decode: (body: Buffer) => unknown) =>
      [decode(message)].filter((value) => value !== undefined),
  };
  return { route: socket, netfilter: socket } as unknown as Netns;
}

function ofMessage(seeds: Buffer[], check: (message: Buffer) => void): FuzzTarget {
  return { seeds, check: (message) => unlessRefused(() => check(message), MalformedMessage) };
}

const text = (value: string): string => Buffer.from(`${value}\0`).toString('hex');
const [V4, V6, ONE, COUNT] = ['0a010005', `fd${'0'.repeat(29)}5`, '00000001', '0000000000000100'];
const NFGENMSG = '02000000';
const PORTS = { 1: '84', 2: '0050', 3: '1f90' };
export const TUPLES = { IPv4: { 1: { 1: V4, 2: V4 }, 2: PORTS }, IPv6: { 1: { 3: V6, 4: V6 }, 2: PORTS } };

export function event(original: object, reply: object): Buffer {
  const attributes = { 1: original, 2: reply, 3: '0000002e', 4: { 3: { 1: '04', 2: ONE, 3: ONE } }, 7: ONE };
  return body(`00000000020100000000000001000000${NFGENMSG}`, attributes);
}

export function dropRule(packets: string): Buffer {
  return body(NFGENMSG, { 1: text(POLICY_TABLE.name), 4: { 1: { 1: text('counter'), 2: { 2: packets } } } });
}

export function affinityElement(data: object): Buffer {
  const element = { 1: { 1: V4 + V4 }, 2: data, 5: COUNT };
  return body(NFGENMSG, { 1: text(tableFor('services', 'IPv4').name), 3: { 1: element } });
}

export const KERNEL_QUERY_TARGETS = {
  'conntrack-event': ofMessage(
    Object.values(TUPLES).map((tuple) => event(tuple, tuple)),
    (message) => {
      const { entry, isGone, wasRequested } = decodeEvent(message) ?? {};
      if (!entry) return;
      assert.equal(isGone, message[4] === 2);
      assert.equal(wasRequested, message.subarray(12, 16).some(Boolean));
      const { original, reply } = entry;
      for (const address of [original[0], original[2], reply[0], reply[2]]) {
        assert.match(address, ADDRESS);
        assert.equal(address.length, original[0].length, 'a connection of two families');
      }
      assert.equal(entry.status & ~6, 0, 'a bit of the status that is for this kernel alone');
    },
  ),

  'link-counters': ofMessage([body('00'.repeat(16), { 3: text('net1'), 23: COUNT.repeat(5) })], (message) => {
    const counters = readLinkCounters(answering(message), 'net1');
    assert(!counters || message.includes('net1'), "another link's counters");
    for (const { bytes, packets } of Object.values(counters ?? {}))
      for (const count of [bytes, packets]) assertInteger(count, 0, 2 ** 64);
  }),

  'default-routes': ofMessage([body('02000000fe03000114000000', { 4: ONE, 5: V4 })], (message) => {
    for (const route of listRawDefaultRoutes(answering(message), ['IPv4'])) {
      assert.deepEqual([route[0], route[1], route[4]], [2, 0, 254]);
      assert.equal(route.readUInt32LE(8) & ~4, 0, 'a flag that the kernel refuses');
      assert(route.subarray(12).equals(message.subarray(12)));
    }
  }),

  'affinity-entries': ofMessage([affinityElement({ 1: `${V4}00500000` })], (message) => {
    for (const [key, copies] of readAffinity(answering(message), 'IPv4')) {
      for (const { backend, ms } of copies) {
        // Both are written back to the kernel, and to other gateways.
        for (const hex of [key, backend]) assert.match(hex, /^([0-9a-f]{2})*$/);
        assertInteger(ms, 0, 2 ** 64);
      }
    }
  }),

  'policy-drops': ofMessage([dropRule(COUNT)], (message) => {
    for (const packets of Object.values(readDrops(answering(message)))) assertInteger(packets, 0, 2 ** 64);
  }),
};
