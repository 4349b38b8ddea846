import type { Family } from '../../model/net/address';
import { addDigests, type Digest, digestOfAll } from '../digest';
import { Memo } from '../memo';
import type { Section, SectionName } from '../section';
import type { ServiceAddress } from '../services/service';
import { type Leaf, tree } from './address-tree';
import { EMPTY_RULESET, type IptablesChain, type Ruleset } from './chain';
import { GATEWAY_JUMPS, gatewayChains } from './gateway';
import { portChain, portMatch } from './port-chains';
import { isReturnChain, returnRuleset } from './return-paths';
import { chainNames, CLIENT_JUMPS, clientChains, host, REFUSE } from './static-rules';

interface VipRules {
  readonly ports: readonly IptablesChain[];
  readonly dnat: Leaf;
  readonly filter: Leaf;
}

const listChains = new Memo<readonly ServiceAddress[], IptablesChain[]>();
const vipRules = new Memo<ServiceAddress, VipRules>();

/** What one family's tables should hold of a section. An unchanged VIP keeps its very chains. */
export function rulesetOf(section: Section, family: Family): Ruleset {
  const plans = section.plans.filter((plan) => plan.family === family);
  const [first] = plans;
  if (first === undefined) return EMPTY_RULESET;
  if (section.name === 'return-paths') return returnRuleset(plans);
  const gateway = first.role?.kind === 'gateway' ? gatewayChains(first, first.role) : undefined;
  return {
    jumps: gateway ? GATEWAY_JUMPS : CLIENT_JUMPS,
    chains: (gateway ?? clientChains(family, plans)).concat(
      ...plans.map(({ vips, slot }) => listChains.get(vips, slot, () => vipChains(slot, vips))),
    ),
  };
}

/** One section's part of all that Byway has in a family. */
export function partOf({ chains, jumps }: Ruleset, section: SectionName): Ruleset {
  const isIn = (chain: string): boolean => isReturnChain(chain) === (section === 'return-paths');
  return { chains: chains.filter(({ name }) => isIn(name)), jumps: jumps.filter(({ to }) => isIn(to)) };
}

export function rulesetDigest({ chains, jumps }: Ruleset): Digest {
  const ofJumps = digestOfAll(jumps.map(({ table, from, to }) => `jump ${table} ${from} ${to}`));
  return chains.reduce((sum, chain) => addDigests(sum, chain.digest), ofJumps);
}

function vipChains(slot: number, vips: readonly ServiceAddress[]): IptablesChain[] {
  const all = vips.map((vip) => vipRules.get(vip, slot, () => rulesOf(slot, vip)));
  const dnat = all.map((vip) => vip.dnat).filter(({ rules }) => rules.length > 0);
  const filter = all.map((vip) => vip.filter).filter(({ rules }) => rules.length > 0);
  const outside = vips
    .filter((vip) => vip.outside)
    .map(({ address }) => ({ address, rules: [`-d ${host(address)} -g ${chainNames(slot).checkOutside}`] }));
  return [
    ...all.flatMap(({ ports }) => ports),
    ...tree('nat', chainNames(slot).services, dnat),
    ...tree('filter', chainNames(slot).vips, filter),
    ...tree('filter', chainNames(slot).outside, outside),
  ];
}

function rulesOf(slot: number, { address, ports, outside }: ServiceAddress): VipRules {
  if (outside) {
    const rules = ports.map((port) => `${portMatch(address, port)} -m conntrack --ctstate NEW -g ${REFUSE}`);
    return { ports: [], dnat: { address, rules: [] }, filter: { address, rules } };
  }
  const served = ports
    .filter(({ backends }) => backends !== '')
    .map((port) => ({ port, chain: portChain(slot, address, port) }));
  const dropped = ports.filter(({ backends, drop }) => backends === '' && drop);
  return {
    ports: served.map(({ chain }) => chain),
    dnat: {
      address,
      rules: served.map(({ port, chain }) => `${portMatch(address, port)} -g ${chain.name}`),
    },
    // A packet that still has the VIP's address got no backend. The nat table may not drop.
    filter: {
      address,
      rules: [
        ...dropped.map((port) => `${portMatch(address, port)} -j DROP`),
        `-d ${host(address)} -g ${REFUSE}`,
      ],
    },
  };
}
