/** What a gateway sends to each member that subscribes: lines of JSON, with any of these keys. */
import * as z from 'zod';
import { isOfOneFamily } from '../../linux/conntrack';
import { addressSchema } from '../../model/gateway-protocol';
import { FAMILIES } from '../../model/net/address';
import { endpointDigits } from '../../proxy/services/service';

const port = z.int().min(0).max(0xffff);
const byte = z.int().min(0).max(0xff);
const hex = z.string().regex(/^([0-9a-f]{2}){1,64}$/);
const tuple = z.tuple([addressSchema, port, addressSchema, port]).readonly();

const entry = z.object({
  protocol: byte,
  original: tuple,
  reply: tuple,
  status: byte,
  mark: z.uint32(),
  seconds: z.uint32(),
  state: byte.optional(),
  tags: z.tuple([z.uint32(), z.uint32()]).readonly().optional(),
});
const entries = z.array(entry.refine(({ original, reply }) => isOfOneFamily(original, reply)));

const affinityEntry = z
  .object({ family: z.enum(FAMILIES), key: hex, backend: hex, ms: z.uint32() })
  .refine(({ family, backend }) => backend.length === endpointDigits(family));

export const replicationMessage = z
  .object({
    /** Part of its whole table, which comes first. It may be a copy itself, and out of date. */
    table: entries,
    /** The table is complete. */
    synced: z.literal(true),
    /** Connections whose packets it has just forwarded. */
    changed: entries,
    /** TCP connections that it has given up on, long before their copies would expire. */
    expired: entries,
    affinity: z.array(affinityEntry),
    /** Sent several times a second. */
    heartbeat: z.object({
      /** On the sender's clock. */
      sentAtMs: z.number(),
      /** By public key, the `sentAtMs` up to which it has each member's state. */
      received: z.record(z.string(), z.number()),
      /** It could go on without the receiver. */
      isReady: z.boolean(),
      /** By traffic class, the bytes per second that it could use. */
      demands: z.array(z.tuple([z.uint32(), z.number().nonnegative()])),
    }),
  })
  .partial();

export type ReplicationMessage = z.infer<typeof replicationMessage>;
export type Heartbeat = NonNullable<ReplicationMessage['heartbeat']>;
export type Send = (message: ReplicationMessage) => void;

/** One subscriber, while it is sent all that there is. */
export interface Subscriber {
  readonly send: Send;
  /** Waits until it has taken what was sent. Rejects if it has gone. */
  readonly drained: () => Promise<void>;
}

const BATCH_SIZE = 256;

/** So that no line keeps its receiver busy for long. */
export function inBatches<T>(items: readonly T[]): T[][] {
  const length = Math.ceil(items.length / BATCH_SIZE);
  return Array.from({ length }, (_, index) => items.slice(index * BATCH_SIZE, (index + 1) * BATCH_SIZE));
}
