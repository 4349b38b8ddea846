import { type Address, type Family, formatAddress, formatPrefix, hostPrefix } from '../../model/net/address';
import { allowedLinks, type Link } from '../links/uplink';
import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../section';
import { IptablesChain, type Jump } from './chain';

export const REFUSE = 'BYWAY-REFUSE';

export const CLIENT_JUMPS: readonly Jump[] = [
  { table: 'mangle', from: 'OUTPUT', to: 'BYWAY-MARK-OUTPUT' },
  { table: 'mangle', from: 'PREROUTING', to: 'BYWAY-MARK-PREROUTING' },
  // In postrouting, because the output hook still shows the link from before the translation.
  { table: 'mangle', from: 'POSTROUTING', to: 'BYWAY-CHECK-LINK' },
  // Last, so that a mesh sidecar's REDIRECT wins.
  { table: 'nat', from: 'OUTPUT', to: 'BYWAY-NAT-OUTPUT', last: true },
  { table: 'nat', from: 'POSTROUTING', to: 'BYWAY-NAT-POSTROUTING' },
  { table: 'filter', from: 'OUTPUT', to: 'BYWAY-FILTER-OUTPUT' },
];

const UNREACHABLE = { IPv4: 'icmp-port-unreachable', IPv6: 'icmp6-port-unreachable' } as const;

export function chainNames(
  slot: number,
): Record<'services' | 'vips' | 'outside' | 'checkOutside' | 'mark' | 'checkLink' | 'snat', string> {
  return {
    services: `BYWAY-SERVICES-${slot}`,
    vips: `BYWAY-VIPS-${slot}`,
    outside: `BYWAY-OUTSIDE-${slot}`,
    checkOutside: `BYWAY-CHECK-OUTSIDE-${slot}`,
    mark: `BYWAY-MARK-${slot}`,
    checkLink: `BYWAY-CHECK-LINK-${slot}`,
    snat: `BYWAY-SNAT-${slot}`,
  };
}

/** The chains of one family that are the same whatever Services there are. None accepts: the pod's own rules follow. */
export function clientChains(family: Family, plans: readonly NetworkPlan[]): IptablesChain[] {
  const each = (rule: (slot: number) => string): string[] => plans.map(({ slot }) => rule(slot));
  return [
    new IptablesChain('mangle', 'BYWAY-MARK-OUTPUT', each(markPackets)),
    new IptablesChain('mangle', 'BYWAY-MARK-PREROUTING', each(markPackets)),
    new IptablesChain('nat', 'BYWAY-NAT-OUTPUT', plans.flatMap(toServices)),
    new IptablesChain(
      'nat',
      'BYWAY-NAT-POSTROUTING',
      each((slot) => `${isOn(slot)} -g ${chainNames(slot).snat}`),
    ),
    new IptablesChain(
      'filter',
      'BYWAY-FILTER-OUTPUT',
      plans.flatMap((plan) => [toRefusals(plan), toOutside(plan), ...dropStrayResets(plan)]),
    ),
    ...plans.map(snat),
    ...plans.map(
      (plan) => new IptablesChain('filter', chainNames(plan.slot).checkOutside, ownLinksOnly(plan)),
    ),
    ...commonChains(family, plans),
  ];
}

/** The chains that clients and gateways have alike. */
export function commonChains(family: Family, plans: readonly NetworkPlan[]): IptablesChain[] {
  return [
    new IptablesChain(
      'mangle',
      'BYWAY-CHECK-LINK',
      plans.map(({ slot }) => `${isOn(slot)} -g ${chainNames(slot).checkLink}`),
    ),
    new IptablesChain('filter', REFUSE, [
      '-m conntrack --ctstate INVALID -j DROP',
      '-p tcp -j REJECT --reject-with tcp-reset',
      `-j REJECT --reject-with ${UNREACHABLE[family]}`,
    ]),
    ...plans.flatMap((plan) => [markChain(plan), linkCheck(chainNames(plan.slot).checkLink, plan)]),
  ];
}

export function host(address: Address): string {
  return formatPrefix(hostPrefix(address));
}

export function markBits(mark: number): string {
  return `0x${mark.toString(16)}/0x${MARK_MASK.toString(16)}`;
}

export function isOn(slot: number): string {
  return `-m connmark --mark ${markBits(markOf(slot))}`;
}

export function markPackets(slot: number): string {
  return `${isOn(slot)} -j MARK --set-xmark ${markBits(markOf(slot))}`;
}

/** A socket outside the network's VRF has another source. It could get no reply, so it gets no backend. */
function toServices({ slot, uplink }: NetworkPlan): string[] {
  const jump = `-j ${chainNames(slot).services}`;
  return uplink.vrf ? uplink.sources.map((address) => `-s ${host(address)} ${jump}`) : [jump];
}

function toRefusals({ slot, uplink: { vrf } }: NetworkPlan): string {
  const jump = `-j ${chainNames(slot).vips}`;
  return vrf ? `${linkMatch('! -o', vrf)} ${jump}` : jump;
}

/** Not from POSTROUTING, which under br_netfilter also sees the frames that the pod bridges for a guest. */
function toOutside({ slot }: NetworkPlan): string {
  return `-j ${chainNames(slot).outside}`;
}

/** For a connection's first packet, just before its translation, after which the kernel routes it again. */
function markChain({ slot }: NetworkPlan): IptablesChain {
  const mark = `--set-xmark ${markBits(markOf(slot))}`;
  return new IptablesChain('nat', chainNames(slot).mark, [`-j CONNMARK ${mark}`, `-j MARK ${mark}`]);
}

/** The pod's reset for a reply that conntrack left untranslated would end the real connection. */
export function dropStrayResets({ uplink }: NetworkPlan): string[] {
  return uplink.sources.map(
    (address) =>
      `-s ${host(address)} -p tcp -m tcp --tcp-flags RST RST -m conntrack --ctstate INVALID -j DROP`,
  );
}

/** Lets a marked packet leave by the plan's own links alone. */
export function linkCheck(name: string, plan: NetworkPlan): IptablesChain {
  return new IptablesChain('mangle', name, [
    // A tunnel would route its outer packet by the mark too.
    `-j MARK --set-xmark ${markBits(0)}`,
    ...ownLinksOnly(plan),
  ]);
}

function ownLinksOnly({ uplink }: NetworkPlan): string[] {
  const allowed = allowedLinks(uplink).map((link) => `${linkMatch('-o', link)} -j RETURN`);
  return [...allowed, '-o lo -j RETURN', '-j DROP'];
}

/** A pod's owner names its links, and `eth+` is both a valid name and a wildcard. An odd one goes by its index. */
export function linkMatch(option: '-i' | '-o' | '! -o', { name, index }: Link): string {
  if (/^\w[\w.-]*$/.test(name)) return `${option} ${name}`;
  // Classic BPF: ld ifidx; jeq #index; ret #1; ret #0.
  const jumps = option === '! -o' ? '1 0' : '0 1';
  return `-m bpf --bytecode "4,32 0 0 4294963208,21 ${jumps} ${index},6 0 0 1,6 0 0 0"`;
}

function snat({ slot, uplink }: NetworkPlan): IptablesChain {
  return new IptablesChain('nat', chainNames(slot).snat, [
    ...uplink.sources.map((address) => `-s ${host(address)} -j RETURN`),
    ...uplink.sources.slice(0, 1).map((address) => `-j SNAT --to-source ${formatAddress(address)}`),
  ]);
}
