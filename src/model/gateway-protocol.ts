import { z } from 'zod';
import { type Address, familyOf, isAddress } from './net/address';

/**
 * A gateway has no service account token, so its node's agent tells it what to do. They exchange lines of JSON on this
 * abstract socket, which only those inside the pod's network namespace can reach.
 */
export const GATEWAY_SOCKET = '\0byway-gateway';

const address = z.custom<Address>(isAddress);

const vrrpConfig = z
  .object({
    routerID: z.int().min(1).max(255),
    /** VRRP goes from this address to those of the peers. */
    own: address,
    peers: z.array(address),
    /** The shared addresses, for which the rules are in place. */
    addresses: z.array(address),
  })
  .refine(({ own, peers }) => peers.every((peer) => familyOf(peer) === familyOf(own) && peer !== own));

const vrrpState = z.object({
  /** The config that keepalived runs with. Absent while it doesn't run. Released gateways send it under this key. */
  orders: vrrpConfig.optional(),
  /** Present on the holder: the shared addresses that are on its link. */
  held: z.array(address).optional(),
});

/** From the agent, at each change. */
export type VrrpConfig = z.infer<typeof vrrpConfig>;
/** From the gateway, on connecting and at each change. */
export type VrrpState = z.infer<typeof vrrpState>;

export function parseVrrpConfig(line: string): VrrpConfig | undefined {
  return parseLine(vrrpConfig, line);
}

export function parseVrrpState(line: string): VrrpState | undefined {
  return parseLine(vrrpState, line);
}

function parseLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
