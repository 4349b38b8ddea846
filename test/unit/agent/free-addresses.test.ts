import fc from 'fast-check';
import { FreeAddresses } from '../../../src/agent/ipam/free-addresses';
import { formatAddress, parseAddress } from '../../../src/model/net/address';
import { parseIpamConfig } from '../../../src/model/npwg/ipam-config';
import { Random } from '../../support/random';

/** A range, and the cluster's use of it. */
function rangeOf(ipam, { taken: before = [], freed = [] } = {}) {
  const taken = new Set(before.map(parseAddress));
  const random = new Random(1, 'choices');
  const use = { taken, freed: freed.map(parseAddress) };
  const free = new FreeAddresses(parseIpamConfig(ipam).ranges[0].parts, use, () => random.below(1000) / 1000);
  const range = {
    taken,
    questions: 0,
    take(isContended = false) {
      const address = free.next((each) => ++range.questions > 0 && !taken.has(each), isContended);
      if (address === undefined) return undefined;
      taken.add(address);
      free.noteTaken(address);
      return formatAddress(address);
    },
    release(text) {
      taken.delete(parseAddress(text));
      free.noteFreed(parseAddress(text));
    },
  };
  return range;
}

test('any history gives each address once, unused ones before freed ones, and refuses only when all are taken', () => {
  const ipam = { range: '192.0.2.0/28', exclude: ['192.0.2.4/30'] };
  const all = [1, 2, 3, 8, 9, 10, 11, 12, 13, 14].map((host) => `192.0.2.${host}`);
  const anyStep = fc.oneof(fc.boolean(), fc.boolean(), fc.nat());
  fc.assert(
    fc.property(fc.array(anyStep, { maxLength: 80, size: 'max' }), (steps) => {
      const range = rangeOf(ipam);
      const [unused, held, freed] = [[...all], [], []];
      for (const step of steps) {
        if (typeof step === 'number') {
          const [address] = held.splice(step % held.length, 1);
          if (address === undefined) continue;
          range.release(address);
          freed.push(address);
          continue;
        }
        const address = range.take(step);
        const source = unused.length > 0 ? unused : freed;
        const allowed = step || source === unused ? source : source.slice(0, 1);
        expect(source.length > 0 ? allowed : [undefined]).toContain(address);
        if (address) held.push(...source.splice(source.indexOf(address), 1));
      }
    }),
    { seed: 1 },
  );
});

test('a node that is new to a range goes on above the highest address, then fills gaps, and then takes freed ones', () => {
  const range = rangeOf(
    { range: '192.0.2.0/29' },
    { taken: ['192.0.2.2', '192.0.2.4'], freed: ['192.0.2.6', '192.0.2.1'] },
  );
  expect(Array.from({ length: 5 }, () => range.take())).toEqual([
    ...[5, 3, 6, 1].map((host) => `192.0.2.${host}`),
    undefined,
  ]);
});

test('an address that came free unnoticed is found before the range counts as full', () => {
  const range = rangeOf({ range: '192.0.2.0/30' });
  expect([range.take(), range.take(), range.take()]).toEqual(['192.0.2.1', '192.0.2.2', undefined]);
  range.taken.delete(parseAddress('192.0.2.1'));
  expect(range.take()).toBe('192.0.2.1');
});

test.each([
  ['a /64', '2001:db8::/64'],
  ['a range with one address left', '10.0.0.1-10.0.39.17/16'],
])('in %s, with 10,000 taken, an address costs a few questions', (_what, text) => {
  const range = rangeOf({ range: text });
  const held = Array.from({ length: 10_000 }, () => range.take());
  range.questions = 0;
  for (const address of held.slice(0, 100)) {
    expect(range.take()).toBeDefined();
    range.release(address);
  }
  expect(range.questions).toBeLessThan(300);
});
