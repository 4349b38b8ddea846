import type { Family } from '../../model/net/address';
import { addDigests, type Digest, digestOfAll } from '../digest';
import { Memo } from '../memo';
import type { Plan } from '../services/plan';
import type { Front } from '../services/service';
import { type Chain, EMPTY_RULESET, type Ruleset } from './chain';
import { chainNames, FRAME_JUMPS, frameChains, host, REFUSE } from './static-rules';
import { GATEWAY_JUMPS, gatewayChains } from './gateway';
import { portChain, portMatch } from './port-chains';
import { type Leaf, tree } from './address-tree';

interface FrontRules {
  readonly ports: readonly Chain[];
  readonly dispatch: Leaf;
  readonly screen: Leaf;
}

const views = new Memo<readonly Front[], Chain[]>();
const frontRules = new Memo<Front, FrontRules>();

/** What one family's tables should hold. An unchanged front keeps its very chains. */
export function rulesetOf(plan: Plan, family: Family): Ruleset {
  const paths = plan.paths.filter((path) => path.family === family);
  const [first] = paths;
  if (first === undefined) return EMPTY_RULESET;
  const gateway = first.role?.kind === 'gateway' ? gatewayChains(first, first.role) : undefined;
  return {
    jumps: gateway ? GATEWAY_JUMPS : FRAME_JUMPS,
    chains: (gateway ?? frameChains(family, paths)).concat(
      ...paths.map(({ fronts, slot }) => views.get(fronts, slot, () => viewChains(slot, fronts))),
    ),
  };
}

export function rulesetDigest({ chains, jumps }: Ruleset): Digest {
  const ofJumps = digestOfAll(jumps.map(({ table, from, to }) => `jump ${table} ${from} ${to}`));
  return chains.reduce((sum, chain) => addDigests(sum, chain.digest), ofJumps);
}

function viewChains(slot: number, fronts: readonly Front[]): Chain[] {
  const all = fronts.map((front) => frontRules.get(front, slot, () => rulesOf(slot, front)));
  const dispatch = all.map((front) => front.dispatch).filter(({ rules }) => rules.length > 0);
  const screen = all.map((front) => front.screen).filter(({ rules }) => rules.length > 0);
  const outside = fronts
    .filter((front) => front.outside)
    .map(({ address }) => ({ address, rules: [`-d ${host(address)} -g ${chainNames(slot).leave}`] }));
  return [
    ...all.flatMap(({ ports }) => ports),
    ...tree('nat', chainNames(slot).services, dispatch),
    ...tree('filter', chainNames(slot).fronts, screen),
    ...tree('mangle', chainNames(slot).outside, outside),
  ];
}

function rulesOf(slot: number, { address, ports, outside }: Front): FrontRules {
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
    // A packet that still has the front's address got no backend. The nat table may not drop.
    screen: {
      address,
      rules: [
        ...dropped.map((port) => `${portMatch(address, port)} -j DROP`),
        `-d ${host(address)} -g ${REFUSE}`,
      ],
    },
  };
}
