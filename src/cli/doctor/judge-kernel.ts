import { check, error, warning, type CheckResult } from '../check';
import type { NodeFacts } from './gather';

/** Each option, and what is lost without it. */
const COMMON = {
  NF_CONNTRACK: 'all',
  NF_CONNTRACK_MARK: 'all',
  IP_MULTIPLE_TABLES: 'all',
  IPV6_MULTIPLE_TABLES: 'IPv6 Services',
  NF_CT_NETLINK: 'moving UDP flows off a backend that has gone',
};
const NFTABLES = {
  NF_TABLES_IPV4: 'all',
  NFT_NAT: 'all',
  NFT_CT: 'all',
  NFT_NUMGEN: 'all',
  NFT_REJECT: 'all',
  NF_TABLES_IPV6: 'IPv6 Services',
};
const IPTABLES = {
  NETFILTER_XT_NAT: 'all',
  NETFILTER_XT_CONNMARK: 'all',
  NETFILTER_XT_MATCH_CONNTRACK: 'all',
  NETFILTER_XT_MATCH_STATISTIC: 'all',
  IP_NF_TARGET_REJECT: 'all',
  IP6_NF_TARGET_REJECT: 'IPv6 Services',
  NETFILTER_XT_MATCH_RECENT: 'session affinity',
};

/** Whichever data plane carries the Services. */
const POLICIES = {
  NF_TABLES_INET: 'network policies and visibility',
  NFT_CT: 'network policies and visibility',
  NF_TABLES_BRIDGE: 'network policies on bridged guests',
  BRIDGE_NETFILTER: 'network policies on bridged guests',
};
/** The agent has tried, which also finds a module that was built and isn't installed. */
const UNFILTERED = {
  none: ['any pod', 'nf_tables, nft_ct and nft_counter'],
  pods: ['a bridged guest', "nftables' bridge family (CONFIG_NF_TABLES_BRIDGE)"],
} as const;

export function checkKernel({ kernel, state }: Pick<NodeFacts, 'kernel' | 'state'>): CheckResult {
  const { release, backend, failure, options } = kernel;
  if (backend === undefined) {
    const cure = 'Load the module nf_tables, or install iptables';
    return check(
      'Kernel',
      `Linux ${release}`,
      error('NoBackend', `No rules can be written: ${failure ?? ''}`, cure),
    );
  }
  const wanted = state.node?.backend ?? backend;
  const problems = Object.entries({
    ...COMMON,
    ...POLICIES,
    ...(wanted === 'nftables' ? NFTABLES : IPTABLES),
  })
    .filter(([option]) => options && !options.has(option))
    .map(([option, loss]) =>
      (loss === 'all' ? error : warning)(
        'KernelOptionMissing',
        `The kernel was built without CONFIG_${option}, which is needed for ${loss === 'all' ? `the ${wanted} data plane` : loss}`,
        'Boot a kernel that has it',
      ),
    );
  if (wanted !== backend) {
    problems.push(
      warning(
        'BackendUnusableHere',
        `The agent uses ${wanted}, which doesn't work from here, so such rules go unchecked`,
        "Run doctor in the agent's pod, or install iptables on the node",
      ),
    );
  }
  const support = state.node?.policySupport ?? 'bridges';
  if (support !== 'bridges' && state.node?.policyNamespaces?.length) {
    const [what, modules] = UNFILTERED[support];
    const cause = `The agent found that the kernel can't enforce network policies or visibility on ${what}`;
    problems.push(warning('KernelModuleMissing', cause, `Load ${modules}, and restart the agent`));
  }
  const caveat = options ? '' : '; no config on the node says which options it has';
  return check('Kernel', `Linux ${release} runs ${backend}${caveat}`, ...problems);
}
