import fc from 'fast-check';
import { readMessages } from '../../../src/linux/netlink/reader';
import { netfilterAttributes } from '../../../src/linux/nfnetlink';
import { decodeElements } from '../../../src/proxy/nftables/kernel-digest';
import { NFT_MSG } from '../../../src/proxy/nftables/netlink/constants';
import { sharingOf } from '../../../src/proxy/nftables/pick-chains';
import { encodeServiceChange } from '../../../src/proxy/nftables/service-changes';
import { keepPositions } from '../../../src/proxy/services/backend-order';
import { resolveService } from '../../../src/proxy/services/resolve';
import { address } from './samples';

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** With `isUneven`, half of the backends have another target port, so that no two ports share a list. */
function resolved(portCount, hosts, isUneven, previous = undefined) {
  const ports = numbers(portCount).map((port) => ({ name: `p${port}`, protocol: 'UDP', port }));
  const slices = [0, 1].map((half) => ({
    author: 'user',
    family: 'IPv4',
    ports: ports.map((port) => ({ ...port, port: port.port + (isUneven ? half : 0) })),
    backends: hosts
      .filter((host) => host % 2 === half)
      .map((host) => ({ address: address(`10.0.${host >> 8}.${host & 255}`), state: 'ready' })),
  }));
  const spec = { clusterIPs: [address('10.96.0.1')], ports, affinitySeconds: 60 };
  return resolveService(spec, slices, { name: 'here' }, previous);
}

/** The keys that a change writes, deletes, or both. */
function touched(before, after) {
  const { changes } = encodeServiceChange({ family: 'IPv4', slot: 0 }, before.vips, after.vips);
  const keys = readMessages(changes)
    .filter(({ type }) => [NFT_MSG.NEWSETELEM, NFT_MSG.DELSETELEM].includes(type & 0xff))
    .flatMap(({ body }) => decodeElements(netfilterAttributes(body)).map(([key]) => key));
  return new Set(keys).size;
}

const ALL = numbers(1000);
const CHANGES = { replaced: [...ALL.slice(1), 2001], removed: ALL.slice(1), added: [0, ...ALL] };

test.each([
  [1, false, { replaced: 1, removed: 3, added: 2 }],
  [100, false, { replaced: 1, removed: 102, added: 101 }],
  [100, true, { replaced: 100, removed: 300, added: 200 }],
])(
  'with %d ports (uneven: %s), the first of 1,000 endpoints changes few elements',
  (ports, isUneven, counts) => {
    const before = resolved(ports, ALL, isUneven);
    const sizes = Object.entries(CHANGES).map(([name, hosts]) => [
      name,
      touched(before, resolved(ports, hosts, isUneven, before)),
    ]);
    expect(Object.fromEntries(sizes)).toEqual(counts);
  },
);

test('the order holds exactly what is wanted, and moves only what would stand past its end', () => {
  const anyItems = fc.array(fc.constantFrom(...'abcdefgh'));
  fc.assert(
    fc.property(anyItems, anyItems, (previous, wanted) => {
      const order = keepPositions(previous, wanted);
      expect(order.toSorted()).toEqual([...new Set(wanted)].sort());
      for (const item of order) {
        const position = previous.indexOf(item);
        if (position >= 0 && position < order.length) expect(order.indexOf(item)).toBe(position);
      }
    }),
    { seed: 1 },
  );
});

test('of two lists on one address, the one that saves more elements is shared', () => {
  const [few, many] = [resolved(101, [1], false), resolved(100, ALL, false)].map(({ vips }) => vips[0].ports);
  const { ports } = sharingOf({ address: address('192.0.2.1'), ports: [...few, ...many] });
  expect(ports).toEqual(new Set(many));
});
