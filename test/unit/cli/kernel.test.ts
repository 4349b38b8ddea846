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
