import { type Address, type Family, formatAddress, formatPrefix, hostPrefix } from '../../model/net/address';
import { MARK_MASK, markOf } from '../marks';
import type { Link, NetworkPlan } from '../services/plan';
import { Chain, type Jump } from './chain';

export const REFUSE = 'BYWAY-REFUSE';

export const FRAME_JUMPS: readonly Jump[] = [
  { table: 'mangle', from: 'OUTPUT', to: 'BYWAY-STEER' },
  { table: 'mangle', from: 'PREROUTING', to: 'BYWAY-REPLIES' },
  // In postrouting, because the output hook still shows the link from before the translation.
  { table: 'mangle', from: 'POSTROUTING', to: 'BYWAY-GUARD' },
  // Last, so that a mesh sidecar's REDIRECT wins.
  { table: 'nat', from: 'OUTPUT', to: 'BYWAY-DISPATCH', last: true },
  { table: 'nat', from: 'POSTROUTING', to: 'BYWAY-SOURCE' },
  { table: 'filter', from: 'OUTPUT', to: 'BYWAY-SCREEN' },
];

const UNREACHABLE = { IPv4: 'icmp-port-unreachable', IPv6: 'icmp6-port-unreachable' } as const;

export function chainNames(
  slot: number,
): Record<'services' | 'vips' | 'outside' | 'tie' | 'leave' | 'source', string> {
  return {
    services: `BYWAY-SERVICES-${slot}`,
    vips: `BYWAY-VIPS-${slot}`,
    outside: `BYWAY-OUTSIDE-${slot}`,
    tie: `BYWAY-TIE-${slot}`,
    leave: `BYWAY-LEAVE-${slot}`,
    source: `BYWAY-SOURCE-${slot}`,
  };
}

/** The chains of one family that are the same whatever Services there are. None accepts: the pod's own rules follow. */
export function frameChains(family: Family, paths: readonly NetworkPlan[]): Chain[] {
  const each = (rule: (slot: number) => string): string[] => paths.map(({ slot }) => rule(slot));
  return [
    new Chain('mangle', 'BYWAY-STEER', each(markPackets)),
    new Chain('mangle', 'BYWAY-REPLIES', [...paths.flatMap(tieToGateway), ...each(markPackets)]),
    new Chain(
      'nat',
      'BYWAY-DISPATCH',
      each((slot) => `-j ${chainNames(slot).services}`),
    ),
    new Chain(
      'nat',
      'BYWAY-SOURCE',
      each((slot) => `${isOn(slot)} -g ${chainNames(slot).source}`),
    ),
    new Chain('filter', 'BYWAY-SCREEN', paths.flatMap(screen)),
    ...paths.map(source),
    ...guardChains(family, paths),
  ];
}

/** The chains that clients and gateways have alike. */
export function guardChains(family: Family, paths: readonly NetworkPlan[]): Chain[] {
  return [
    new Chain(
      'mangle',
      'BYWAY-GUARD',
      paths.flatMap(({ slot }) => [
        `${isOn(slot)} -g ${chainNames(slot).leave}`,
        `-j ${chainNames(slot).outside}`,
      ]),
    ),
    new Chain('filter', REFUSE, [
      '-m conntrack --ctstate INVALID -j DROP',
      '-p tcp -j REJECT --reject-with tcp-reset',
      `-j REJECT --reject-with ${UNREACHABLE[family]}`,
    ]),
    ...paths.flatMap((path) => [tie(path), leave(path)]),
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

/** On every packet, so that the replies follow a connection that another gateway has taken over. */
function tieToGateway({ slot, uplink, role }: NetworkPlan): string[] {
  if (role?.kind !== 'return') return [];
  const isFromGateway = `-m mac --mac-source ${role.mac.replace(/..(?=.)/g, '$&:')} -m conntrack --ctdir ORIGINAL`;
  return uplink.links.map(
    (link) => `${linkMatch('-i', link)} ${isFromGateway} -j CONNMARK --set-xmark ${markBits(markOf(slot))}`,
  );
}

/** For a connection's first packet, just before its translation, after which the kernel routes it again. */
function tie({ slot }: NetworkPlan): Chain {
  const mark = `--set-xmark ${markBits(markOf(slot))}`;
  return new Chain('nat', chainNames(slot).tie, [`-j CONNMARK ${mark}`, `-j MARK ${mark}`]);
}

function screen({ slot, uplink }: NetworkPlan): string[] {
  return [
    `-j ${chainNames(slot).vips}`,
    // The pod's reset for a reply that conntrack left untranslated would end the real connection.
    ...uplink.sources.map(
      (address) =>
        `-s ${host(address)} -p tcp -m tcp --tcp-flags RST RST -m conntrack --ctstate INVALID -j DROP`,
    ),
  ];
}

function leave({ slot, uplink }: NetworkPlan): Chain {
  return new Chain('mangle', chainNames(slot).leave, [
    // A tunnel would route its outer packet by the mark too.
    `-j MARK --set-xmark ${markBits(0)}`,
    ...uplink.links.map((link) => `${linkMatch('-o', link)} -j RETURN`),
    '-o lo -j RETURN',
    '-j DROP',
  ]);
}

/** A pod's owner names its links, and `eth+` is both a valid name and a wildcard. An odd one goes by its index. */
export function linkMatch(option: '-i' | '-o', { name, index }: Link): string {
  if (/^\w[\w.-]*$/.test(name)) return `${option} ${name}`;
  // Classic BPF: ld ifidx; jeq #index; ret #1; ret #0.
  return `-m bpf --bytecode "4,32 0 0 4294963208,21 0 1 ${index},6 0 0 1,6 0 0 0"`;
}

function source({ slot, uplink }: NetworkPlan): Chain {
  return new Chain('nat', chainNames(slot).source, [
    ...uplink.sources.map((address) => `-s ${host(address)} -j RETURN`),
    ...uplink.sources.slice(0, 1).map((address) => `-j SNAT --to-source ${formatAddress(address)}`),
  ]);
}
