/** What is wrong with a balancer's BGP sessions, by its status. */
import type { BalancerStatus } from '../model/api/balancer';
import { type BgpSession, familiesOf, isEstablished, type SessionState } from '../model/api/bgp';
import { GATEWAY_NAMESPACE } from '../model/api/names';
import { append } from '../model/groups';
import { familyOf, parseAddresses } from '../model/net/address';
import type { Problem } from '../model/problem';

type DownState = Exclude<SessionState, 'Established' | 'Connecting'>;

const EXPLANATIONS: Readonly<Record<DownState, readonly [reason: string, why: string, cure: string]>> = {
  Down: [
    'BgpPeerDown',
    'is down',
    "Check that the router runs, that it takes sessions from the gateways' addresses, and that both have the same password or none",
  ],
  WrongPeerASN: [
    'BgpWrongASN',
    "fails, as the router's AS isn't the peerASN that the class names",
    "Correct peerASN in the class's spec.bgp.peers",
  ],
  WrongMyASN: [
    'BgpWrongASN',
    "fails, as the router expects another AS than the class's myASN",
    "Correct the class's spec.bgp.myASN, or the remote AS on the router",
  ],
  NotOnLink: [
    'BgpPeerNotOnLink',
    "isn't tried, as the peer is in none of the gateway's subnets",
    "Name the router by its address on the class's network",
  ],
  NoPassword: [
    'BgpPasswordMissing',
    "isn't tried, as the gateway lacks its password",
    `Create the Secret that the class names in the namespace ${GATEWAY_NAMESPACE}, with the key "password". The kubelet passes it on within two minutes`,
  ],
  InvalidPassword: [
    'BgpPasswordInvalid',
    "isn't tried, as its password can't be used",
    'Give the Secret a password of at most 80 printable ASCII characters, none of them a double quote',
  ],
};

/** One for each peer and cause, however many gateways it concerns. */
export function bgpProblems({ members = [], shares = [] }: BalancerStatus): Problem[] {
  const down = new Map<string, (BgpSession & { state: DownState; node: string })[]>();
  for (const { node = '', bgp } of members) {
    for (const { state, ...session } of bgp?.sessions ?? [])
      if (state !== 'Established' && state !== 'Connecting')
        append(down, `${session.peerAddress} ${state}`, { ...session, state, node });
  }
  const problems = [...down].flatMap(([dedupKey, all]): Problem[] =>
    all.slice(0, 1).map(({ peerAddress, state }) => {
      const [reason, why, cure] = EXPLANATIONS[state];
      const nodes = [...new Set(all.map(({ node }) => node))].sort().join(', ');
      return { reason, dedupKey, cause: `The BGP session with ${peerAddress} from ${nodes} ${why}`, cure };
    }),
  );
  const established = members.flatMap(({ bgp }) => bgp?.sessions.filter(isEstablished) ?? []);
  const families = new Set(shares.flatMap(({ addresses }) => parseAddresses(addresses).map(familyOf)));
  for (const family of established.length > 0 ? families : []) {
    if (familiesOf(established).includes(family)) continue;
    problems.push({
      reason: 'BgpFamilyNotAnnounced',
      cause: `No BGP peer takes the balancer's ${family} addresses`,
      cure: `Activate ${family} unicast for the gateways on the router, or add a peer that has it. The gateways need an ${family} address too`,
      mayBeTransient: true,
    });
  }
  return problems;
}
