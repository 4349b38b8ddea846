import { planReturnPaths } from '../../../src/proxy/gateway/return-paths';
import { withRetiredPlans } from '../../../src/proxy/retired-plans';
import { heldSlotsOf } from '../../../src/proxy/slots';
import { heldSlotsText, parseHeldSlots } from '../../../src/state/lock-file-store';
import { address, CLIENT, uplinkBy, NO_UPLINK, prefix, service, servicesSection } from './samples';

const onLink = {
  ...uplinkBy('net1', '192.0.2.7'),
  nextHops: [{ destination: prefix('192.0.2.0/24'), linkIndex: 7 }],
};

/** The slots go through the lock file's text, as for an agent that starts anew. */
function settle(plans, previous = { plans: [] }) {
  return {
    plans: withRetiredPlans(plans, parseHeldSlots(heldSlotsText(heldSlotsOf(previous.plans))), () => onLink),
  };
}

describe("a network's slot", () => {
  const planFor = (names, previous = undefined) => {
    const networks = names.map((name) => ({
      services: [service('10.96.0.1')],
      uplink: { IPv4: uplinkBy(name, '192.0.2.7'), IPv6: NO_UPLINK },
    }));
    return settle(servicesSection(CLIENT, networks).plans, previous);
  };
  const slots = ({ plans }) =>
    plans.map(({ slot, interfaces, retired }) => `${slot} ${interfaces}${retired ? ' retired' : ''}`);

  test('is its position at first, and then stays with its link', () => {
    const first = planFor(['net1', 'net2']);
    expect(slots(first)).toEqual(['0 net1', '1 net2']);
    expect(slots(planFor(['net3', 'net2'], first))).toEqual(['0 net1 retired', '1 net2', '2 net3']);
  });

  test('is taken from a retired plan only when none is free, and there are 128', () => {
    const names = Array.from({ length: 129 }, (_, index) => `net${index}`);
    expect(slots(planFor(names.slice(1), planFor(names.slice(0, 128))))[0]).toBe('0 net128');
    expect(() => planFor(names)).toThrow('Services on 128 networks at most');
  });
});

describe("a gateway's return slot", () => {
  const uplink = { IPv4: onLink, IPv6: NO_UPLINK };
  const planFor = (macs, previous = undefined) =>
    settle(
      planReturnPaths(
        macs.map((mac) => ({ mac, addresses: [address('192.0.2.2')] })),
        [{ key: 'data', uplink }],
        { networkOf: () => 'data' },
      ),
      previous,
    );
  const slotOf = (mac, { plans }) => plans.find(({ role }) => role.mac === mac).slot;

  const HOLDER = '0effffffffff';
  const OWN_SLOT = slotOf(HOLDER, planFor([HOLDER]));
  const macs = Array.from({ length: 2000 }, (_, index) => `0200${index.toString(16).padStart(8, '0')}`);
  /** It hashes to the holder's slot, and sorts before it. */
  const RIVAL = macs.find((mac) => slotOf(mac, planFor([mac])) === OWN_SLOT);

  test("stays when another's hash collides with it", () => {
    const both = planFor([RIVAL, HOLDER], planFor([HOLDER]));
    expect(slotOf(HOLDER, both)).toBe(OWN_SLOT);
    expect(slotOf(RIVAL, both)).not.toBe(OWN_SLOT);
  });

  test('goes to the older of those two where the slots were lost', () => {
    expect(planFor([HOLDER, RIVAL])).toEqual(planFor([HOLDER, RIVAL], planFor([HOLDER])));
    expect(slotOf(HOLDER, planFor([HOLDER, RIVAL]))).toBe(OWN_SLOT);
  });

  test('stays for the one that gave way when the other goes, whose plan is retired', () => {
    const both = planFor([HOLDER, RIVAL]);
    const after = planFor([RIVAL], both);
    expect(slotOf(RIVAL, after)).toBe(slotOf(RIVAL, both));
    expect(after.plans.find(({ retired }) => retired)).toEqual({
      ...both.plans.find(({ slot }) => slot === OWN_SLOT),
      retired: true,
    });
  });

  test('is denied to the newcomers when there are more gateways than slots', () => {
    const full = planFor(macs.slice(100, 164));
    expect(planFor(macs.slice(0, 164), full)).toEqual(full);
  });
});

test.each([
  '',
  '{"slots":[{"family":"IPv4"',
  '{"slots":[{"family":"IPv4","slot":128,"interfaces":[]}]}',
  '{"slots":[{"family":"IPv4","slot":1,"interfaces":[]},{"family":"IPv4","slot":1,"interfaces":["a"]}]}',
  '{"slots":[{"family":"IPv4","slot":64,"interfaces":[],"gateway":{"mac":"-j ACCEPT","address":"c0000202"}}]}',
])('the line %j holds no slots', (text) => {
  expect(parseHeldSlots(text)).toBeUndefined();
});
