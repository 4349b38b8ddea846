import { formatAddress, formatPrefix, networkOf } from '../../model/net/address';
import type { GatewayRole } from '../gateway/role';
import { markOf } from '../marks';
import type { NetworkPlan } from '../services/plan';
import { Chain, type Jump } from './chain';
import { chainNames, guardChains, host, isOn, linkMatch, markBits, markPackets } from './static-rules';
import { portMatch } from './port-chains';
import { tree } from './address-tree';

export const GATEWAY_JUMPS: readonly Jump[] = [
  { table: 'mangle', from: 'PREROUTING', to: 'BYWAY-ARRIVE' },
  { table: 'mangle', from: 'FORWARD', to: 'BYWAY-CLASSIFY' },
  { table: 'mangle', from: 'POSTROUTING', to: 'BYWAY-GUARD' },
  { table: 'nat', from: 'PREROUTING', to: 'BYWAY-BALANCE' },
  { table: 'nat', from: 'POSTROUTING', to: 'BYWAY-SOURCE' },
  { table: 'filter', from: 'INPUT', to: 'BYWAY-INPUT' },
  { table: 'filter', from: 'FORWARD', to: 'BYWAY-FORWARD' },
  { table: 'filter', from: 'OUTPUT', to: 'BYWAY-REDIRECTS' },
];

const ICMP = {
  IPv4: { any: '-p icmp', redirect: '-p icmp -m icmp --icmp-type 5' },
  IPv6: { any: '-p ipv6-icmp', redirect: '-p ipv6-icmp -m icmp6 --icmpv6-type 137' },
} as const;
const IS_NEW = '-m conntrack --ctstate NEW';

/** What a gateway has in place of a client's frame. The nftables back end's chains say why each rule is there. */
export function gatewayChains(path: NetworkPlan, role: GatewayRole): Chain[] {
  const { family, slot, uplink, vips } = path;
  const fromLink = (rule: string): string[] => uplink.links.map((link) => `${linkMatch('-i', link)} ${rule}`);
  const tie = `-j CONNMARK --set-xmark ${markBits(markOf(slot))}`;
  return [
    new Chain('mangle', 'BYWAY-ARRIVE', [
      ...fromLink(`${IS_NEW} -j BYWAY-SHARED`),
      markPackets(slot),
      `${IS_NEW} -j BYWAY-ADMIT`,
    ]),
    ...tree(
      'mangle',
      'BYWAY-SHARED',
      vips.map(({ address }) => ({ address, rules: [`-d ${host(address)} ${tie}`] })),
    ),
    ...admit(role),
    classify(role),
    new Chain('nat', 'BYWAY-BALANCE', [`${isOn(slot)} -j ${chainNames(slot).services}`]),
    ...source(path, role),
    new Chain('filter', 'BYWAY-INPUT', [
      `${ICMP[family].any} -j RETURN`,
      `-j ${chainNames(slot).vips}`,
      ...fromLink('-p tcp -j DROP'),
    ]),
    new Chain('filter', 'BYWAY-FORWARD', [
      ...fromLink(`${isOn(slot)} -m conntrack --ctstate DNAT -j RETURN`),
      '-j DROP',
    ]),
    new Chain('filter', 'BYWAY-REDIRECTS', [`${ICMP[family].redirect} -j DROP`]),
    ...guardChains(family, [path]),
  ];
}

function admit({ restricted }: GatewayRole): Chain[] {
  const name = (index: number): string => `BYWAY-ADMIT-${index}`;
  const jumps = restricted.flatMap(({ listeners }, index) =>
    listeners.map((listener) => `${portMatch(listener.address, listener)} -g ${name(index)}`),
  );
  return [
    new Chain('mangle', 'BYWAY-ADMIT', jumps),
    ...restricted.map(({ sources }, index) => {
      // iptables-save leaves out a range that holds everything.
      const ranges = sources.map((range) => (range.length ? `-s ${formatPrefix(networkOf(range))} ` : ''));
      return new Chain('mangle', name(index), [...ranges.map((range) => `${range}-j RETURN`), '-j DROP']);
    }),
  ];
}

function classify({ shaped }: GatewayRole): Chain {
  const rules = shaped.flatMap(({ address, toBackend, toClient }) =>
    Object.entries({ ORIGINAL: toBackend, REPLY: toClient }).map(([direction, handle]) => {
      const name = handle.toString(16).padStart(8, '0').replace(/^.{4}/, '$&:');
      return `-m conntrack --ctorigdst ${formatAddress(address)} --ctdir ${direction} -j CLASSIFY --set-class ${name}`;
    }),
  );
  return new Chain('mangle', 'BYWAY-CLASSIFY', rules);
}

function source({ slot, uplink }: NetworkPlan, { transparent, returning }: GatewayRole): Chain[] {
  return [
    new Chain('nat', 'BYWAY-SOURCE', [
      ...transparent.map(
        ({ address, protocol, port }) =>
          `-p ${protocol.toLowerCase()} -m conntrack --ctorigdst ${formatAddress(address)} --ctorigdstport ${port} -j BYWAY-KEEP`,
      ),
      ...uplink.sources.slice(0, 1).map((own) => `${isOn(slot)} -j SNAT --to-source ${formatAddress(own)}`),
    ]),
    new Chain(
      'nat',
      'BYWAY-KEEP',
      returning.map((backend) => `! -s ${host(backend)} -d ${host(backend)} -j ACCEPT`),
    ),
  ];
}
