/** What the snapshot's file for one gateway pod holds. */
import { type Address, isAddress, type Prefix } from '../model/net/address';
import { isJsonObject, isListOf, isString } from '../model/typed-json';
import type { GatewayConfig, GatewayPort, GatewayShare } from '../proxy/gateway/config';
import { isPortRange, isPrefix } from './shapes';
import { isVip } from './snapshot-format';

/** Thousands of ports may have one long list of source ranges, so each names its list by position. */
export interface GatewaySnapshot extends Omit<GatewayConfig, 'shares'> {
  readonly sourceRanges: readonly (readonly Prefix[])[];
  readonly shares: readonly ShareWith<number>[];
}

interface ShareWith<Ranges> extends Omit<GatewayShare, 'vips'> {
  readonly vips: readonly {
    readonly address: Address;
    readonly ports: readonly (Omit<GatewayPort, 'sourceRanges'> & { readonly sourceRanges?: Ranges })[];
  }[];
}

export function gatewaySnapshotOf({ shares, ...rest }: GatewayConfig): GatewaySnapshot {
  const positions = new Map<readonly Prefix[], number>();
  const stored = withRanges(shares, (ranges: readonly Prefix[]) => {
    if (!positions.has(ranges)) positions.set(ranges, positions.size);
    return positions.get(ranges) ?? 0;
  });
  return { ...rest, sourceRanges: [...positions.keys()], shares: stored };
}

export function gatewayConfigIn({
  uid,
  routers,
  staticAddresses,
  sourcePorts,
  sourceRanges,
  shares,
}: GatewaySnapshot): GatewayConfig {
  // A position that has no list admits nobody.
  return {
    uid,
    routers,
    staticAddresses,
    ...(sourcePorts && { sourcePorts }),
    shares: withRanges(shares, (position: number) => sourceRanges[position] ?? []),
  };
}

function withRanges<From, To>(
  shares: readonly ShareWith<From>[],
  convert: (ranges: From) => To,
): ShareWith<To>[] {
  return shares.map(({ name, bitsPerSecond, vips }) => ({
    name,
    bitsPerSecond,
    vips: vips.map(({ address, ports }) => ({
      address,
      ports: ports.map(({ sourceRanges, ...port }) => ({
        ...port,
        sourceRanges: sourceRanges === undefined ? undefined : convert(sourceRanges),
      })),
    })),
  }));
}

export function isGatewaySnapshot(value: unknown): value is GatewaySnapshot {
  return (
    isJsonObject(value) &&
    isString(value.uid) &&
    isListOf(value.routers, isAddress) &&
    isListOf(value.staticAddresses, isPrefix) &&
    (value.sourcePorts === undefined || isPortRange(value.sourcePorts)) &&
    isListOf(value.sourceRanges, (list) => isListOf(list, isPrefix)) &&
    isListOf(value.shares, isShare)
  );
}

function isShare(value: unknown): value is ShareWith<number> {
  if (!isJsonObject(value)) return false;
  const { name, bitsPerSecond = 0, vips } = value;
  return (
    isString(name) &&
    Number.isSafeInteger(bitsPerSecond) &&
    Number(bitsPerSecond) >= 0 &&
    isListOf(vips, isVip)
  );
}
