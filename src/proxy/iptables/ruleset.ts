import type { Family } from '../../model/net/address';
import { addDigests, type Digest, digestOfAll } from '../digest';
import { Memo } from '../memo';
import type { Plan } from '../services/plan';
import type { ServiceAddress } from '../services/service';
import { type Chain, EMPTY_RULESET, type Ruleset } from './chain';
import { chainNames, FRAME_JUMPS, frameChains, host, REFUSE } from './static-rules';
import { GATEWAY_JUMPS, gatewayChains } from './gateway';
import { portChain, portMatch } from './port-chains';
import { type Leaf, tree } from './address-tree';

interface VipRules {
  readonly ports: readonly Chain[];
  readonly dispatch: Leaf;
  readonly screen: Leaf;
}

const views = new Memo<readonly ServiceAddress[], Chain[]>();
const vipRules = new Memo<ServiceAddress, VipRules>();

/** What one family's tables should hold. An unchanged VIP keeps its very chains. */
export function rulesetOf(plan: Plan, family: Family): Ruleset {
  const paths = plan.paths.filter((path) => path.family === family);
  const [first] = paths;
  if (first === undefined) return EMPTY_RULESET;
  const gateway = first.role?.kind === 'gateway' ? gatewayChains(first, first.role) : undefined;
  return {
    jumps: gateway ? GATEWAY_JUMPS : FRAME_JUMPS,
    chains: (gateway ?? frameChains(family, paths)).concat(
      ...paths.map(({ vips, slot }) => views.get(vips, slot, () => viewChains(slot, vips))),
    ),
  };
}

export function rulesetDigest({ chains, jumps }: Ruleset): Digest {
  const ofJumps = digestOfAll(jumps.map(({ table, from, to }) => `jump ${table} ${from} ${to}`));
  return chains.reduce((sum, chain) => addDigests(sum, chain.digest), ofJumps);
}

function viewChains(slot: number, vips: readonly ServiceAddress[]): Chain[] {
  const all = vips.map((vip) => vipRules.get(vip, slot, () => rulesOf(slot, vip)));
  const dispatch = all.map((vip) => vip.dispatch).filter(({ rules }) => rules.length > 0);
  const screen = all.map((vip) => vip.screen).filter(({ rules }) => rules.length > 0);
  const outside = vips
    .filter((vip) => vip.outside)
    .map(({ address }) => ({ address, rules: [`-d ${host(address)} -g ${chainNames(slot).leave}`] }));
  return [
    ...all.flatMap(({ ports }) => ports),
    ...tree('nat', chainNames(slot).services, dispatch),
    ...tree('filter', chainNames(slot).vips, screen),
    ...tree('mangle', chainNames(slot).outside, outside),
  ];
}

function rulesOf(slot: number, { address, ports, outside }: ServiceAddress): VipRules {
  if (outside) {
    const rules = ports.map((port) => `${portMatch(address, port)} -m conntrack --ctstate NEW -g ${REFUSE}`);
    return { ports: [], dispatch: { address, rules: [] }, screen: { address, rules } };
  }
  const served = ports
    .filter(({ backends }) => backends !== '')
    .map((port) => ({ port, chain: portChain(slot, address, port) }));
  const dropped = ports.filter(({ backends, drop }) => backends === '' && drop);
  return {
    ports: served.map(({ chain }) => chain),
    dispatch: {
      address,
      rules: served.map(({ port, chain }) => `${portMatch(address, port)} -g ${chain.name}`),
    },
    // A packet that still has the VIP's address got no backend. The nat table may not drop.
    screen: {
      address,
      rules: [
        ...dropped.map((port) => `${portMatch(address, port)} -j DROP`),
        `-d ${host(address)} -g ${REFUSE}`,
      ],
    },
  };
}
