import fc from 'fast-check';
import { type Address, formatAddress, prefixContains } from '../../../src/model/net/address';
import { tree } from '../../../src/proxy/iptables/address-tree';
import { EMPTY_RULESET, IptablesChain } from '../../../src/proxy/iptables/chain';
import { parseListing } from '../../../src/proxy/iptables/listing';
import { transactions } from '../../../src/proxy/iptables/restore-script';
import { rulesetOf } from '../../../src/proxy/iptables/ruleset';
import { CLIENT, uplinkBy, endpoints, IPV4_ONLY, port, prefix, service, servicesSection } from './samples';

const rulesOf = (services, uplink = IPV4_ONLY) =>
  rulesetOf(servicesSection(CLIENT, [{ services, uplink }]), 'IPv4');

/** Follows a packet through the dispatch of these addresses. */
function walker(addresses: string[]) {
  const leaves = [...new Set(addresses)]
    .sort()
    .map((hex) => ({ address: hex as Address, rules: [`-d ${formatAddress(hex as Address)} -j FOUND`] }));
  const chains = new Map(
    tree('nat', 'ROOT', leaves).map(({ name, rules }) => [
      name,
      rules.map((rule) => rule.split(' ')).map(([, to, , next]) => ({ to: prefix(to), next })),
    ]),
  );
  return (destination: string) => {
    const walk = { at: 'ROOT', rules: 0, depth: 0 };
    for (let rules; (rules = chains.get(walk.at)); walk.depth++) {
      const index = rules.findIndex(({ to }) => prefixContains(to, destination as Address));
      walk.rules += index + 1;
      walk.at = rules[index]?.next ?? 'NOWHERE';
    }
    return walk;
  };
}

test('among 5,000 Services a packet meets at most 64 rules', () => {
  const addresses = Array.from(
    { length: 5000 },
    (_, index) => `0a60${(index * 13).toString(16).padStart(4, '0')}`,
  );
  const walks = addresses.filter((_, index) => index % 23 === 0).map(walker(addresses));
  expect(new Set(walks.map(({ at }) => at))).toEqual(new Set(['FOUND']));
  expect(Math.max(...walks.map(({ rules }) => rules))).toBeLessThanOrEqual(64);
  expect(walker(addresses)('0a600001').at).toBe('NOWHERE');
});

test('addresses that branch at every digit stay within the depth that the kernel allows', () => {
  const addresses = Array.from({ length: 30 }, (_, digit) => `fd${'0'.repeat(digit)}1`.padEnd(32, '0'));
  const walks = addresses.map(walker(addresses));
  expect(new Set(walks.map(({ at }) => at))).toEqual(new Set(['FOUND']));
  expect(Math.max(...walks.map(({ depth }) => depth))).toBe(9);
});

test("one backend's change among 1,000 Services rewrites one chain", () => {
  const services = Array.from({ length: 1000 }, (_, index) => service(`10.96.${index >> 8}.${index & 255}`));
  const changed = services.with(500, service('10.96.1.244', [port({ backends: endpoints('192.0.2.2') })]));
  expect(transactions(rulesOf(services), rulesOf(changed))).toEqual([
    expect.stringMatching(
      /^\*nat\n:(BYWAY-SVC-\w+) - \[0:0]\n-A \1 -j BYWAY-MARK-0\n-A \1 .* 192\.0\.2\.2:8080\nCOMMIT\n$/,
    ),
  ]);
});

test("no name of a link, a Service or a namespace changes the script's shape", () => {
  const scriptFor = (name: string) =>
    transactions(
      EMPTY_RULESET,
      rulesOf([service('10.96.0.1', undefined, { name, namespace: name })], {
        ...IPV4_ONLY,
        IPv4: uplinkBy(name, '192.0.2.100'),
      }),
    ).join('');
  const [byName, byIndex] = [scriptFor('PLAIN'), scriptFor('eth+')];
  expect(byIndex).not.toContain('eth+');
  const anyName = fc.string({ unit: fc.constantFrom(...'an1_.-+!#"\'\\ \n\t\0é'), maxLength: 4 });
  fc.assert(
    fc.property(anyName, (name) => {
      expect(scriptFor(name)).toBe(
        /^[an1_][an1_.-]*$/.test(name) && !name.includes('\n') ? byName.replaceAll('PLAIN', name) : byIndex,
      );
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("a digest ignores the order of a rule's options and the rounding of its odds, but not the order of rules", () => {
  const digest = (...rules: string[]) => new IptablesChain('nat', 'BYWAY-X', rules).digest;
  expect(digest('-p tcp -m a --x 1 -m b -j DROP')).toBe(digest('-p tcp -m b -m a --x 1 -j DROP'));
  expect(digest('--probability 0.00024414062')).toBe(digest('--probability 0.00024414063'));
  expect(digest('--probability 0.50000000000')).not.toBe(digest('--probability 0.33333333349'));
  expect(digest('-j RETURN', '-j DROP')).not.toBe(digest('-j DROP', '-j RETURN'));
});

test("a listing tells Byway's chains and jumps from the pod's own", () => {
  const listing = parseListing(
    [
      '*nat',
      ':OUTPUT ACCEPT [0:0]',
      ':BYWAY-NAT-OUTPUT - [0:0]',
      '-A OUTPUT -j BYWAY-NAT-OUTPUT',
      '-A OUTPUT -m comment --comment "-j BYWAY-NAT-OUTPUT"',
      '-A BYWAY-NAT-OUTPUT -j DNAT --to-destination [::0.1.0.2]:80',
      'COMMIT',
      '*filter',
      ':OUTPUT ACCEPT [0:0]',
      'COMMIT',
      "# Table `mangle' is incompatible, use 'nft' tool.",
    ].join('\n'),
  );
  expect(listing).toMatchObject({
    chains: [{ table: 'nat', name: 'BYWAY-NAT-OUTPUT', rules: ['-j DNAT --to-destination [::1:2]:80'] }],
    jumps: [{ table: 'nat', from: 'OUTPUT', to: 'BYWAY-NAT-OUTPUT', last: false }],
    unshared: ['filter'],
    unreadable: ['mangle'],
  });
});
