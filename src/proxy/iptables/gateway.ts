import { REPLICATION_PORT } from '../../model/api/balancer';
import { familyOf, formatAddress, formatPrefix, networkOf } from '../../model/net/address';
import type { GatewayRole, Listener } from '../gateway/role';
import { markOf } from '../marks';
import type { NetworkPlan } from '../section';
import type { ServiceAddress } from '../services/service';
import { tree } from './address-tree';
import { IptablesChain, type Jump } from './chain';
import { portMatch } from './port-chains';
import { chainNames, commonChains, host, isOn, linkMatch, markBits, markPackets } from './static-rules';

export const GATEWAY_JUMPS: readonly Jump[] = [
  { table: 'mangle', from: 'PREROUTING', to: 'BYWAY-MARK-PREROUTING' },
  { table: 'mangle', from: 'FORWARD', to: 'BYWAY-CLASSIFY' },
  { table: 'mangle', from: 'POSTROUTING', to: 'BYWAY-CHECK-LINK' },
  { table: 'nat', from: 'PREROUTING', to: 'BYWAY-NAT-PREROUTING' },
  { table: 'nat', from: 'POSTROUTING', to: 'BYWAY-NAT-POSTROUTING' },
  { table: 'filter', from: 'INPUT', to: 'BYWAY-FILTER-INPUT' },
  { table: 'filter', from: 'FORWARD', to: 'BYWAY-FILTER-FORWARD' },
  { table: 'filter', from: 'OUTPUT', to: 'BYWAY-FILTER-OUTPUT' },
];

const ICMP = {
  IPv4: { any: '-p icmp', redirect: '-p icmp -m icmp --icmp-type 5' },
  IPv6: { any: '-p ipv6-icmp', redirect: '-p ipv6-icmp -m icmp6 --icmpv6-type 137' },
} as const;
const IS_NEW = '-m conntrack --ctstate NEW';

/** What a gateway has in place of a client's chains. The nftables data plane's chains say why each rule is there. */
export function gatewayChains(plan: NetworkPlan, role: GatewayRole): IptablesChain[] {
  const { family, slot, uplink, vips } = plan;
  const fromLink = (rule: string): string[] => uplink.links.map((link) => `${linkMatch('-i', link)} ${rule}`);
  const mark = `-j CONNMARK --set-xmark ${markBits(markOf(slot))}`;
  return [
    new IptablesChain('mangle', 'BYWAY-MARK-PREROUTING', [
      ...fromLink(`${IS_NEW} -j BYWAY-MARK-VIPS`),
      markPackets(slot),
      `${IS_NEW} -j BYWAY-SOURCE-RANGES`,
    ]),
    ...tree(
      'mangle',
      'BYWAY-MARK-VIPS',
      vips.map(({ address }) => ({ address, rules: [`-d ${host(address)} ${mark}`] })),
    ),
    ...sourceRanges(role),
    classify(role),
    new IptablesChain('nat', 'BYWAY-NAT-PREROUTING', [`${isOn(slot)} -j ${chainNames(slot).services}`]),
    ...snat(plan, role),
    new IptablesChain('filter', 'BYWAY-FILTER-INPUT', [
      `${ICMP[family].any} -j RETURN`,
      `-j ${chainNames(slot).vips}`,
      '-m conntrack --ctdir REPLY -j RETURN',
      `-p tcp -m tcp --dport ${REPLICATION_PORT} -j RETURN`,
      ...fromLink('-p tcp -j DROP'),
    ]),
    new IptablesChain('filter', 'BYWAY-FILTER-FORWARD', [
      ...fromLink(`${isOn(slot)} -m conntrack --ctstate DNAT -j RETURN`),
      '-j DROP',
    ]),
    new IptablesChain('filter', 'BYWAY-FILTER-OUTPUT', [`${ICMP[family].redirect} -j DROP`]),
    ...commonChains(family, [plan]),
  ];
}

function sourceRanges({ restricted }: GatewayRole): IptablesChain[] {
  const name = (index: number): string => `BYWAY-SOURCE-RANGES-${index}`;
  const jumps = restricted.flatMap(({ listeners }, index) =>
    listeners.map((listener) => `${portMatch(listener.address, listener)} -g ${name(index)}`),
  );
  return [
    new IptablesChain('mangle', 'BYWAY-SOURCE-RANGES', jumps),
    ...restricted.map(({ sources }, index) => {
      // iptables-save leaves out a range that holds everything.
      const ranges = sources.map((range) => (range.length ? `-s ${formatPrefix(networkOf(range))} ` : ''));
      return new IptablesChain('mangle', name(index), [
        ...ranges.map((range) => `${range}-j RETURN`),
        '-j DROP',
      ]);
    }),
  ];
}

function classify({ shaped }: GatewayRole): IptablesChain {
  const rules = shaped.flatMap(({ address, toBackend, toClient }) =>
    Object.entries({ ORIGINAL: toBackend, REPLY: toClient }).map(([direction, handle]) => {
      const name = handle.toString(16).padStart(8, '0').replace(/^.{4}/, '$&:');
      return `-m conntrack --ctorigdst ${formatAddress(address)} --ctdir ${direction} -j CLASSIFY --set-class ${name}`;
    }),
  );
  return new IptablesChain('mangle', 'BYWAY-CLASSIFY', rules);
}

function snat({ uplink, vips }: NetworkPlan, role: GatewayRole): IptablesChain[] {
  const { keepingClient, returning, fromOwnAddress, sourcePorts } = role;
  const cameTo = ({ address, protocol, port }: Listener): string =>
    `-p ${protocol.toLowerCase()} -m conntrack --ctorigdst ${formatAddress(address)} --ctorigdstport ${port}`;
  const fromShared = ({ address, ports }: ServiceAddress): string[] => {
    const text = formatAddress(address);
    const rule = `-m conntrack --ctstate DNAT --ctorigdst ${text} -j SNAT --to-source`;
    if (!sourcePorts) return [`${rule} ${text}`];
    const source = `${familyOf(address) === 'IPv4' ? text : `[${text}]`}:${sourcePorts.first}-${sourcePorts.last}`;
    return [...new Set(ports.map(({ protocol }) => `-p ${protocol.toLowerCase()} ${rule} ${source}`))];
  };
  return [
    new IptablesChain('nat', 'BYWAY-NAT-POSTROUTING', [
      ...keepingClient.map((listener) => `${cameTo(listener)} -j BYWAY-KEEP-CLIENT`),
      ...uplink.sources
        .slice(0, 1)
        .flatMap((own) =>
          fromOwnAddress.map((each) => `${cameTo(each)} -j SNAT --to-source ${formatAddress(own)}`),
        ),
      ...vips.flatMap(fromShared),
    ]),
    new IptablesChain(
      'nat',
      'BYWAY-KEEP-CLIENT',
      returning.map((backend) => `! -s ${host(backend)} -d ${host(backend)} -j ACCEPT`),
    ),
  ];
}
