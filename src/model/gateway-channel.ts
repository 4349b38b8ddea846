import { z } from 'zod';
import { type Address, familyOf, isAddress } from './address';

/**
 * A gateway has no token, so its node's agent tells it what to do. They exchange lines of JSON on this
 * abstract socket, which only those inside the pod's network namespace can reach.
 */
export const GATEWAY_SOCKET = '\0byway-gateway';

const address = z.custom<Address>(isAddress);

const orders = z
  .object({
    routerID: z.int().min(1).max(255),
    /** VRRP goes from this address to those of the peers. */
    own: address,
    peers: z.array(address),
    /** The shared addresses, for which the rules are in place. */
    addresses: z.array(address),
  })
  .refine(({ own, peers }) => peers.every((peer) => familyOf(peer) === familyOf(own) && peer !== own));

const state = z.object({
  /** What keepalived runs with. Absent while it doesn't run. */
  orders: orders.optional(),
  /** Present on the holder: the shared addresses that are on its link. */
  held: z.array(address).optional(),
});

/** From the agent, at each change. */
export type GatewayOrders = z.infer<typeof orders>;
/** From the gateway, on connecting and at each change. */
export type GatewayState = z.infer<typeof state>;

export function parseOrders(line: string): GatewayOrders | undefined {
  return parseLine(orders, line);
}

export function parseGatewayState(line: string): GatewayState | undefined {
  return parseLine(state, line);
}

function parseLine<T>(schema: z.ZodType<T>, line: string): T | undefined {
  try {
    return schema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
