import type { CniArgs } from '../../attach/cni-args';
import { type Address, formatAddress } from '../../model/net/address';
import { describeRange, givesAddress, type PodRange, prefixIn } from '../../model/npwg/ipam-config';
import { type JsonObject, objectField, stringsField } from '../../model/typed-json';

/** For each range, the address that the pod asks for. Runtimes pass `ips` in up to three ways, and often in two. */
export function requestedAddresses(
  raw: JsonObject,
  args: CniArgs,
  ranges: readonly PodRange[],
): (Address | undefined)[] {
  const texts = [
    ...(stringsField(objectField(raw, 'runtimeConfig') ?? {}, 'ips') ?? []),
    ...(stringsField(objectField(objectField(raw, 'args') ?? {}, 'cni') ?? {}, 'ips') ?? []),
    ...(args.get('IP')?.split(',') ?? []),
  ].filter((text) => text.trim() !== '');
  const requested: (Address | undefined)[] = ranges.map(() => undefined);
  for (const address of new Set(texts.map((text) => prefixIn('ips', text).address))) {
    const index = ranges.findIndex((range, at) => givesAddress(range, address) && !requested[at]);
    if (index < 0) throw refusal(address, ranges);
    requested[index] = address;
  }
  return requested;
}

function refusal(address: Address, ranges: readonly PodRange[]): Error {
  const range = ranges.find((each) => givesAddress(each, address));
  const text = formatAddress(address);
  if (range)
    return new Error(`${text} is a second address of ${describeRange(range)}. Ask for one of each range`);
  const all = ranges.map(describeRange).join(' or ') || 'any range';
  return new Error(
    `${text} is outside ${all}, or excluded from it. Ask for an address of the range, or widen it`,
  );
}
