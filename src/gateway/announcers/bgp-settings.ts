import * as z from 'zod';
import { describeError } from '../../model/errors';
import { parseAddress } from '../../model/net/address';
import { addressSchema } from '../../model/gateway-protocol';
import { printable } from '../../model/problem';

/** As in the CRD. */
const MAX_INTERVAL_MS = 60_000;

const asn = z.uint32().min(1);

/** As the numbers that it is made of: two, or a large one's three. */
const community = z
  .string()
  .regex(/^(\d+:\d+|large(:\d+){3})$/)
  .transform((text) => text.replace('large:', '').split(':').map(Number))
  .pipe(z.union([z.array(z.int().max(0xffff)).length(2), z.array(z.uint32()).length(3)]));

const peer = z.object({
  peerAddress: z.string().transform(parseAddress).pipe(addressSchema),
  peerASN: asn,
  passwordSecret: z.object({ name: z.string().regex(/^[a-z0-9][-a-z0-9.]*$/) }).optional(),
});

/** The API server takes two spellings of one IPv6 address, and BIRD would refuse the whole config. The first counts. */
const distinctPeers = z
  .array(peer)
  .transform((peers) =>
    peers.filter((each) => each === peers.find(({ peerAddress }) => peerAddress === each.peerAddress)),
  );

const bgpSettings = z.object({
  myASN: asn,
  peers: distinctPeers,
  communities: z.array(community).default([]),
  bfd: z.object({
    intervalMs: z.int().positive().max(MAX_INTERVAL_MS),
    detectMultiplier: z.int().min(2).max(255),
  }),
});

/** A class's `bgp`, in a form of which nothing but numbers and addresses can reach a config. */
export type BgpSettings = z.infer<typeof bgpSettings>;

export function parseBgpSettings(json: string): BgpSettings {
  try {
    return bgpSettings.parse(JSON.parse(json));
  } catch (error) {
    const detail = error instanceof z.ZodError ? z.prettifyError(error) : describeError(error);
    throw new Error(`--bgp must be a LoadBalancerClass's spec.bgp as JSON: ${printable(detail)}`);
  }
}
