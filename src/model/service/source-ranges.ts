import { parsePrefixes, type Prefix } from '../net/address';
import type { ServiceFields } from './fields';

const SOURCE_RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';

/** Who may connect through a gateway, or `undefined` for everyone. A range that can't be read admits nobody. */
export function sourceRangesOf({ metadata, spec }: ServiceFields): Prefix[] | undefined {
  const field = spec?.loadBalancerSourceRanges ?? [];
  const annotation = metadata.annotations?.[SOURCE_RANGES_ANNOTATION]?.trim();
  const texts = field.length > 0 ? field : annotation ? annotation.split(',') : undefined;
  return texts && parsePrefixes(texts.map((text) => text.trim()));
}
