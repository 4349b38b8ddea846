import { parseAddress, parsePrefix } from '../../../src/model/address';
import { withReturnPaths } from '../../../src/proxy/balancing/return-paths';
import { EMPTY_PLAN } from '../../../src/proxy/plan';

const onLink = {
  links: [{ name: 'net1', index: 3 }],
  sources: [parseAddress('192.0.2.7')],
  nextHops: [{ destination: parsePrefix('192.0.2.0/24'), linkIndex: 3 }],
};
const egress = { IPv4: onLink, IPv6: { links: [], sources: [], nextHops: [] } };

function planFor(macs, previous = undefined) {
  const forwarders = macs.map((mac) => ({ mac, addresses: [parseAddress('192.0.2.2')], egress }));
  return withReturnPaths(EMPTY_PLAN, forwarders, previous);
}

const slotOf = (mac, { paths }) => paths.find(({ role }) => role.mac === mac).slot;

const HOLDER = '0effffffffff';
const OWN_SLOT = slotOf(HOLDER, planFor([HOLDER]));
const macs = Array.from({ length: 2000 }, (_, index) => `0200${index.toString(16).padStart(8, '0')}`);
/** It hashes to the holder's slot, and sorts before it. */
const RIVAL = macs.find((mac) => slotOf(mac, planFor([mac])) === OWN_SLOT);

test("a gateway of any balancer keeps its slot when another's hash collides with it", () => {
  const plan = planFor([RIVAL, HOLDER], planFor([HOLDER]));
  expect(slotOf(HOLDER, plan)).toBe(OWN_SLOT);
  expect(slotOf(RIVAL, plan)).not.toBe(OWN_SLOT);
});

test('an agent that starts anew gives those two the slots that they had', () => {
  expect(planFor([HOLDER, RIVAL])).toEqual(planFor([HOLDER, RIVAL], planFor([HOLDER])));
  expect(slotOf(HOLDER, planFor([HOLDER, RIVAL]))).toBe(OWN_SLOT);
});

test('the one that gave way stays where it is when the other goes', () => {
  const both = planFor([HOLDER, RIVAL]);
  expect(slotOf(RIVAL, planFor([RIVAL], both))).toBe(slotOf(RIVAL, both));
});

test('when there are more gateways than slots, it is the newcomers that get none', () => {
  const full = planFor(macs.slice(100, 164));
  expect(planFor(macs.slice(0, 164), full)).toEqual(full);
});
