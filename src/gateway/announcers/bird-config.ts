import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import {
  type Address,
  familyOf,
  formatAddress,
  formatPrefix,
  hostPrefix,
  ofFamily,
} from '../../model/net/address';
import { digestOf } from '../../proxy/digest';
import type { BgpSettings } from './bgp-settings';
import { block } from './config-text';

/** Only for a peer that doesn't answer BFD. */
const HOLD_SECONDS = 9;
/** BIRD must listen somewhere, and only root may have port 179. The rules let nobody connect. */
const LOCAL_PORT = 1790;

export interface BirdPeer {
  readonly address: Address;
  readonly peerASN: number;
  /** `isValidPassword` holds for it. */
  readonly password?: string;
}

export interface BirdInputs {
  readonly peers: readonly BirdPeer[];
  /** The gateway's own addresses, one of each family. */
  readonly sources: readonly Address[];
  readonly announced: readonly Address[];
}

/** TCP-MD5 takes 80 bytes, and BIRD's strings have no escapes. */
export function isValidPassword(password: string): boolean {
  return /^[ !#-~]{1,80}$/.test(password);
}

export function protocolName(peer: Address): string {
  return `peer_${peer}`;
}

/** Made of numbers, addresses and valid passwords alone. It takes no route, and gives the kernel none. */
export function birdConfig(settings: BgpSettings, inputs: BirdInputs): string {
  const { intervalMs, detectMultiplier } = settings.bfd;
  const { sources, announced, peers } = inputs;
  const fromIpv6 = ((digestOf(sources.join()) % 2 ** 32) | 1) >>> 0;
  const routerID = ofFamily(sources, 'IPv4') ?? (fromIpv6.toString(16).padStart(8, '0') as Address);
  return [
    `router id ${formatAddress(routerID)};`,
    'log stderr { info, remote, warning, error, auth, fatal, bug };',
    'protocol device {}',
    ...block('protocol bfd', [
      'accept direct;',
      `interface "${GATEWAY_INTERFACE}" { interval ${intervalMs} ms; multiplier ${detectMultiplier}; };`,
    ]),
    ...block('filter announce', [
      ...settings.communities.map(
        (parts) => `bgp_${parts.length === 3 ? 'large_' : ''}community.add((${parts.join()}));`,
      ),
      'accept;',
    ]),
    ...sources.flatMap((source) =>
      block(`protocol static shared_${channelOf(source)}`, [
        `${channelOf(source)};`,
        ...announced
          .filter((address) => familyOf(address) === familyOf(source))
          .map((address) => `route ${formatPrefix(hostPrefix(address))} blackhole;`),
      ]),
    ),
    ...peers.flatMap((peer) => session(settings.myASN, sources, peer)),
    '',
  ].join('\n');
}

function session(
  myASN: number,
  sources: readonly Address[],
  { address, peerASN, password }: BirdPeer,
): string[] {
  const local = ofFamily(sources, familyOf(address));
  return block(`protocol bgp ${protocolName(address)}`, [
    `local ${local ? formatAddress(local) : ''} port ${LOCAL_PORT} as ${myASN};`,
    `neighbor ${formatAddress(address)} as ${peerASN};`,
    'direct;',
    'strict bind on;',
    ...(password === undefined ? [] : [`password "${password}";`]),
    'bfd on;',
    // A router would go on sending to a gateway that is gone.
    'graceful restart off;',
    `hold time ${HOLD_SECONDS};`,
    'connect delay time 1;',
    'connect retry time 2;',
    'error wait time 1, 4;',
    ...sources.map(
      (source) =>
        `${channelOf(source)} { import none; export filter announce; next hop address ${formatAddress(source)}; };`,
    ),
  ]);
}

function channelOf(address: Address): string {
  return familyOf(address).toLowerCase();
}
