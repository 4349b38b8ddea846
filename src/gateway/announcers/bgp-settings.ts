import { z } from 'zod';
import { describeError } from '../../model/errors';
import { parseAddress } from '../../model/net/address';
import { addressSchema } from '../../model/gateway-protocol';

const asn = z.uint32().min(1);

/** As the numbers that it is made of: two, or a large one's three. */
const community = z
  .string()
  .regex(/^(\d+:\d+|large(:\d+){3})$/)
  .transform((text) => text.replace('large:', '').split(':').map(Number))
  .pipe(z.union([z.array(z.int().max(0xffff)).length(2), z.array(z.uint32()).length(3)]));

const bgpSettings = z.object({
  myASN: asn,
  peers: z.array(
    z.object({
      peerAddress: z.string().transform(parseAddress).pipe(addressSchema),
      peerASN: asn,
      passwordSecret: z.object({ name: z.string().regex(/^[a-z0-9][-a-z0-9.]*$/) }).optional(),
    }),
  ),
  communities: z.array(community).default([]),
  bfd: z.object({ intervalMs: z.int().positive(), detectMultiplier: z.int().min(2).max(255) }),
});

/** A class's `bgp`, in a form of which nothing but numbers and addresses can reach a config. */
export type BgpSettings = z.infer<typeof bgpSettings>;

export function parseBgpSettings(json: string): BgpSettings {
  try {
    return bgpSettings.parse(JSON.parse(json));
  } catch (error) {
    const detail = error instanceof z.ZodError ? z.prettifyError(error) : describeError(error);
    throw new Error(`--bgp must be a LoadBalancerClass's spec.bgp as JSON: ${detail}`);
  }
}
