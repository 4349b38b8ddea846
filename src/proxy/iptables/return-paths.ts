/** The chains of the `return-paths` section. The nftables data plane's say why each rule is there. */
import { markOf } from '../marks';
import type { NetworkPlan } from '../section';
import { CHAIN_PREFIX, IptablesChain, type Ruleset } from './chain';
import { dropStrayResets, isOn, linkCheck, linkMatch, markBits, markPackets } from './static-rules';

/** Tells these chains from those of a pod's Services. */
const PREFIX = `${CHAIN_PREFIX}RETURN-`;

const [OUTPUT, PREROUTING, CHECK_LINK, FILTER] = [
  `${PREFIX}OUTPUT`,
  `${PREFIX}PREROUTING`,
  `${PREFIX}CHECK-LINK`,
  `${PREFIX}FILTER`,
];

export function isReturnChain(name: string): boolean {
  return name.startsWith(PREFIX);
}

export function returnRuleset(plans: readonly NetworkPlan[]): Ruleset {
  const marks = plans.map(({ slot }) => markPackets(slot));
  return {
    jumps: [
      { table: 'mangle', from: 'OUTPUT', to: OUTPUT },
      { table: 'mangle', from: 'PREROUTING', to: PREROUTING },
      { table: 'mangle', from: 'POSTROUTING', to: CHECK_LINK },
      { table: 'filter', from: 'OUTPUT', to: FILTER },
    ],
    chains: [
      new IptablesChain('mangle', OUTPUT, marks),
      new IptablesChain('mangle', PREROUTING, [...plans.flatMap(markFromGateway), ...marks]),
      new IptablesChain(
        'mangle',
        CHECK_LINK,
        plans.map(({ slot }) => `${isOn(slot)} -g ${CHECK_LINK}-${slot}`),
      ),
      ...plans.map((plan) => linkCheck(`${CHECK_LINK}-${plan.slot}`, plan)),
      new IptablesChain('filter', FILTER, plans.flatMap(dropStrayResets)),
    ],
  };
}

function markFromGateway({ slot, uplink, role }: NetworkPlan): string[] {
  if (role?.kind !== 'return') return [];
  const isFromGateway = `-m mac --mac-source ${role.mac.replace(/..(?=.)/g, '$&:')} -m conntrack --ctdir ORIGINAL`;
  return uplink.links.map(
    (link) => `${linkMatch('-i', link)} ${isFromGateway} -j CONNMARK --set-xmark ${markBits(markOf(slot))}`,
  );
}
