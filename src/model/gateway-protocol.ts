import * as z from 'zod';
import { SESSION_STATES } from './api/bgp';
import { type Address, FAMILIES, familyOf, isAddress } from './net/address';

/**
 * A gateway has no service account token, so its node's agent tells it what to do. They exchange lines of JSON on this
 * abstract socket, which only those inside the pod's network namespace can reach.
 */
export const GATEWAY_SOCKET = '\0byway-gateway';

export const addressSchema = z.custom<Address>(isAddress);
const addresses = z.array(addressSchema);
/** An X25519 key. */
const publicKey = z.base64url().length(43);

const replica = z.object({ address: addressSchema, sources: addresses, publicKey });

const memberConfig = z
  .object({
    routerID: z.int().min(1).max(255),
    /** VRRP and replication go from this address to those of the peers. */
    own: addressSchema,
    peers: addresses,
    /** The shared addresses, for which the rules are in place. */
    addresses,
    /** Its own addresses, one of each family. */
    sources: addresses.default([]),
    /** The other members that have a key. */
    replicas: z.array(replica).default([]),
    /** For each index that a member can have. */
    nextHops: z.array(addresses).default([]),
    index: z.int().min(0).optional(),
    /** Where all members carry traffic: the traffic classes, each with the rate that they divide between them. */
    limits: z.array(z.object({ handle: z.uint32(), bytesPerSecond: z.int().positive() })).default([]),
  })
  .refine(({ own, peers }) => peers.every((peer) => familyOf(peer) === familyOf(own) && peer !== own));

const bgpSession = z.object({
  peerAddress: z.union([z.ipv4(), z.ipv6()]),
  state: z.enum(SESSION_STATES),
  families: z.array(z.enum(FAMILIES)).readonly(),
  bfd: z.boolean(),
});

const memberState = z.object({
  /** The config that keepalived runs with. Absent while it doesn't run. Released gateways send it under this key. */
  orders: memberConfig.optional(),
  /** Present on the holder: the shared addresses that are on its link. */
  held: addresses.optional(),
  publicKey: publicKey.optional(),
  /** The other members whose state doesn't reach it. */
  unsynced: addresses.optional(),
  sessions: z.array(bgpSession).optional(),
  /** Present while it announces by BGP: the shared addresses that some peer takes. */
  announced: addresses.optional(),
});

/** Another member, with which a gateway shares its state. `address` is among its `peers`. */
export type Replica = z.infer<typeof replica>;
/** From the agent, at each change. */
export type MemberConfig = z.infer<typeof memberConfig>;
/** From the gateway, on connecting and at each change. */
export type MemberState = z.infer<typeof memberState>;

export function parseMemberConfig(line: string): MemberConfig | undefined {
  return parseLine(memberConfig, line);
}

export function parseMemberState(line: string): MemberState | undefined {
  return parseLine(memberState, line);
}

/** What an agent passes on of a gateway's state. It is absent where it makes no sense. */
export const relayedState = z.object({
  publicKey: publicKey.optional().catch(undefined),
  sessions: z.array(bgpSession).optional().catch(undefined),
});

export function parseLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
