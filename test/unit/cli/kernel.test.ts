import { checkKernel } from '../../../src/cli/doctor/judge-kernel';

function lacking(option, backend) {
  const kernel = { release: '5.4', backend, options: { has: (name) => name !== option } };
  return checkKernel({ kernel, state: {} }).problems.map(({ severity, cause }) => `${severity}: ${cause}`);
}

test("a missing option is an error only if the node's data plane can't do without it", () => {
  expect(lacking('NFT_NUMGEN', 'nftables')).toEqual([expect.stringMatching(/^error: .*CONFIG_NFT_NUMGEN/)]);
  expect(lacking('NFT_NUMGEN', 'iptables-legacy')).toEqual([]);
  expect(lacking('NETFILTER_XT_MATCH_RECENT', 'iptables-nft')).toEqual([
    expect.stringMatching(/^warning: .*session affinity/),
  ]);
});

test('policies need nftables, whichever data plane carries the Services', () => {
  expect(lacking('NF_TABLES_INET', 'iptables-legacy')).toEqual([
    expect.stringMatching(/^warning: .*network policies/),
  ]);
  expect(lacking('BRIDGE_NETFILTER', 'nftables')).toEqual([
    expect.stringMatching(/^warning: .*bridged guests/),
  ]);
});

test.each([
  ['none', ['shop'], [expect.stringContaining('nf_tables')]],
  ['pods', ['shop'], [expect.stringContaining('bridge family')]],
  ['bridges', ['shop'], []],
  ['none', [], []],
])(
  'an agent that can filter %s, with policies in %j, needs modules',
  (policySupport, policyNamespaces, cures) => {
    const kernel = { release: '5.4', backend: 'nftables' };
    const { problems } = checkKernel({ kernel, state: { node: { policySupport, policyNamespaces } } });
    expect(problems.map(({ cure }) => cure)).toEqual(cures);
  },
);
