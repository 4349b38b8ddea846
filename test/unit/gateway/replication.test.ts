import fc from 'fast-check';
import { parseBgpSettings } from '../../../src/gateway/announcers/bgp-settings';
import { fairShare } from '../../../src/gateway/replication/bandwidth';
import { mergeAction } from '../../../src/gateway/replication/merge';

const STATES = { opening: 2, open: 3, closing: 7 };

function entry(words) {
  const is = (word) => words.split(' ').includes(word);
  const state = Object.entries(STATES).find(([phase]) => is(phase))?.[1];
  const reply = [is('elsewhere') ? 'other backend' : 'backend', 80, 'vip', 2000];
  return { protocol: state ? 6 : 17, reply, state, seconds: is('older') ? 10 : 100 };
}

test.each([
  ['open', 'changed', 'closing older', 'update'],
  ['open in-use', 'changed', 'closing older', 'update'],
  ['closing', 'changed', 'opening', 'update'],
  ['open', 'changed', 'opening', 'keep'],
  ['udp', 'changed', 'udp older', 'update'],
  ['udp in-use', 'changed', 'udp older', 'keep'],
  ['udp in-use', 'changed', 'udp elsewhere', 'replace'],
  ['udp', 'table', 'udp elsewhere', 'keep'],
  ['closing', 'table', 'open', 'keep'],
  ['open in-use', 'table', 'closing', 'update'],
  ['open new', 'table', 'closing', 'keep'],
  ['open', 'expired', 'open', 'delete'],
  ['open in-use', 'expired', 'open', 'keep'],
  ['open', 'expired', 'open elsewhere', 'keep'],
])('for an entry that is %s here, and by "%s" is %s there: %s', (local, source, received, expected) => {
  const use = { isInUse: local.includes('in-use'), wasShared: !local.includes('new') };
  expect(mergeAction(entry(local), use, entry(received), source)).toBe(expected);
});

test("the gateways' shares add up to the limit, and none gets less than it asks for or an even part", () => {
  const LIMIT = 1000;
  const property = fc.property(
    fc.array(fc.integer({ min: 1, max: LIMIT }), { minLength: 1, maxLength: 8 }),
    (all) => {
      const shares = all.map((own, at) => fairShare(LIMIT, own, all.toSpliced(at, 1)));
      expect(shares.reduce((sum, each) => sum + each)).toBeCloseTo(LIMIT);
      for (const [at, own] of all.entries())
        expect(shares[at] + 1e-9).toBeGreaterThanOrEqual(Math.min(own, LIMIT / all.length));
    },
  );
  fc.assert(property, { seed: 1 });
});

test.each([
  [{ myASN: '1; include "/x"' }, 'myASN'],
  [{ communities: ['1:1)); reject; #'] }, 'communities'],
  [{ communities: ['65536:1'] }, 'communities'],
  [{ peers: [{ peerAddress: 'router', peerASN: 1 }] }, 'peerAddress'],
  [{ peers: [{ peerAddress: '::2', peerASN: 1, passwordSecret: { name: '../key.pem' } }] }, 'name'],
])('the BGP settings %j are refused by name', (change, field) => {
  const settings = { myASN: 1, peers: [], bfd: { intervalMs: 100, detectMultiplier: 3 }, ...change };
  expect(() => parseBgpSettings(JSON.stringify(settings))).toThrow(field);
});
