import type { Address } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { Memo } from '../memo';
import { type Port, type ServiceAddress } from './service';

const indexes = new Memo<readonly ServiceAddress[], Map<Address, number>>();

/** Where each address is among the VIPs. Pods with the same view share it. */
export function positionsIn(vips: readonly ServiceAddress[]): ReadonlyMap<Address, number> {
  return indexes.get(vips, 0, () => new Map(vips.map(({ address }, index) => [address, index])));
}

export function vipAt(vips: readonly ServiceAddress[], address: Address): ServiceAddress | undefined {
  const position = positionsIn(vips).get(address);
  return position === undefined ? undefined : vips[position];
}

const portIndexes = new Memo<ServiceAddress, Map<number, Port>>();

/** `protocol` is its number. */
export function portAt(vip: ServiceAddress, protocol: number, port: number): Port | undefined {
  const key = (first: number, second: number): number => (first << 16) | second;
  const ports = portIndexes.get(
    vip,
    0,
    () => new Map(vip.ports.map((each) => [key(PROTOCOL_NUMBER[each.protocol], each.port), each])),
  );
  return ports.get(key(protocol, port));
}
