/** A class's `bgp`, and how its sessions stand. */
import type { Family } from '../net/address';

export interface BgpPeer {
  readonly peerAddress: string;
  readonly peerASN: number;
  /** In the gateways' namespace, with the key `password`. */
  readonly passwordSecret?: { readonly name: string };
}

export interface BgpSpec {
  readonly myASN: number;
  readonly peers: readonly BgpPeer[];
  /** Each `64500:100` or `large:64500:1:2`. */
  readonly communities?: readonly string[];
  readonly bfd: { readonly intervalMs: number; readonly detectMultiplier: number };
}

/** `Connecting` lasts only for a new gateway's first seconds. All that follow it say why a session is down. */
export const SESSION_STATES = [
  'Established',
  'Connecting',
  'Down',
  'WrongPeerASN',
  'WrongMyASN',
  'NotOnLink',
  'NoPassword',
  'InvalidPassword',
] as const;
export type SessionState = (typeof SESSION_STATES)[number];

/** One gateway's session with one peer. */
export interface BgpSession {
  /** Canonical text. */
  readonly peerAddress: string;
  readonly state: SessionState;
  /** Those whose addresses the peer takes. */
  readonly families: readonly Family[];
  /** The peer answers BFD. */
  readonly bfd: boolean;
}

export function isEstablished({ state }: BgpSession): boolean {
  return state === 'Established';
}

/** Those of which some peer takes the addresses. */
export function familiesOf(sessions: readonly BgpSession[] = []): Family[] {
  return [...new Set(sessions.flatMap(({ families }) => families))];
}
