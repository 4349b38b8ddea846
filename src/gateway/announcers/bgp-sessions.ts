import { join } from 'node:path';
import type { KernelAddress } from '../../linux/rtnetlink/links';
import { PASSWORDS_DIR } from '../../model/api/balancer';
import type { BgpSession, SessionState } from '../../model/api/bgp';
import { type Address, familyOf, formatAddress, prefixContains } from '../../model/net/address';
import { readIfThere } from '../files';
import type { BgpSettings } from './bgp-settings';
import { type BirdPeer, isValidPassword } from './bird-config';
import type { BirdSession } from './bird-output';

/** A new gateway's sessions aren't called down before this. */
const CONNECTING_MS = 10_000;
/** BIRD keeps only its last error, and a wrong AS is often followed by a plain reset. */
const WRONG_AS_MS = 30_000;

export type ConfiguredPeer = BirdPeer & { readonly obstacle?: SessionState };

/** Says which peers can be tried, and turns what BIRD says at each moment into states that last. */
export class BgpSessions {
  readonly #startedAtMs = performance.now();
  readonly #last = new Map<Address, { readonly state: SessionState; readonly atMs: number }>();
  /** The last valid one of each Secret. All gateways would otherwise lose their sessions when it is deleted. */
  readonly #passwords = new Map<string, string>();

  constructor(
    private readonly settings: BgpSettings,
    private readonly directory: string,
  ) {}

  /** With their passwords as they are now: the kubelet updates a Secret in place. */
  peers(own: readonly KernelAddress[]): ConfiguredPeer[] {
    return this.settings.peers.map(({ peerAddress: address, peerASN, passwordSecret }): ConfiguredPeer => {
      const isOnLink = own.some(
        (each) =>
          familyOf(each.address) === familyOf(address) &&
          prefixContains({ address: each.address, length: each.prefixLength }, address),
      );
      if (!isOnLink) return { address, peerASN, obstacle: 'NotOnLink' };
      return { address, peerASN, ...(passwordSecret && this.#passwordIn(passwordSecret.name)) };
    });
  }

  judge({ address, obstacle }: ConfiguredPeer, session: BirdSession | undefined): BgpSession {
    const { families = [], bfd = false } = session ?? {};
    return {
      peerAddress: formatAddress(address),
      state: obstacle ?? this.#stateOf(address, session),
      families,
      bfd,
    };
  }

  #passwordIn(secret: string): Pick<ConfiguredPeer, 'password' | 'obstacle'> {
    // "echo" and most editors end a file with a line break.
    const found = readIfThere(join(this.directory, PASSWORDS_DIR, secret, 'password')).replace(
      /[\r\n]+$/,
      '',
    );
    if (isValidPassword(found)) this.#passwords.set(secret, found);
    const password = this.#passwords.get(secret);
    return password === undefined
      ? { obstacle: found === '' ? 'NoPassword' : 'InvalidPassword' }
      : { password };
  }

  #stateOf(peer: Address, session: BirdSession | undefined): SessionState {
    const atMs = performance.now();
    const state = session && evidentState(session);
    if (state) this.#last.set(peer, { state, atMs });
    const last = this.#last.get(peer);
    if (!last) return atMs - this.#startedAtMs < CONNECTING_MS ? 'Connecting' : 'Down';
    return state ?? (last.state !== 'Established' && atMs - last.atMs < WRONG_AS_MS ? last.state : 'Down');
  }
}

function evidentState({ isEstablished, lastError }: BirdSession): SessionState | undefined {
  if (isEstablished) return 'Established';
  if (!lastError.includes('Bad peer AS')) return undefined;
  return lastError.startsWith('Received') ? 'WrongMyASN' : 'WrongPeerASN';
}
