/** The expressions that translate addresses. */
import { hexOf } from '../../../linux/hex';
import { FAMILY_NUMBER } from '../../../linux/address-family';
import type { Writer } from '../../../linux/netlink/writer';
import { ADDRESS_BYTES, type Family } from '../../../model/net/address';
import { NFTA_LOOKUP, NFTA_NAT } from './constants';
import { ctOriginal, expression, FIRST_REGISTER, immediate, lookup, type Operand } from './expressions';
import type { Expression } from './objects';

const NAT_TYPE = { snat: 0, dnat: 1 } as const;

/** The address is in the first registers, and just after it come a port or both ends of a range, if any. */
function translate(writer: Writer, type: keyof typeof NAT_TYPE, family: Family, ports: 0 | 1 | 2): void {
  const { TYPE, FAMILY, REG_ADDR_MIN, REG_PROTO_MIN, REG_PROTO_MAX } = NFTA_NAT;
  const numbers = { [TYPE]: NAT_TYPE[type], [FAMILY]: FAMILY_NUMBER[family], [REG_ADDR_MIN]: FIRST_REGISTER };
  expression(writer, 'nat', numbers, () => {
    if (ports > 0) writer.be32(REG_PROTO_MIN, portRegister(family));
    if (ports > 1) writer.be32(REG_PROTO_MAX, portRegister(family) + 1);
  });
}

function portRegister(family: Family): number {
  return FIRST_REGISTER + ADDRESS_BYTES[family] / 4;
}

export function dnatFrom(family: Family, key: readonly Operand[], map: string): Expression {
  return (writer) => {
    lookup(key, map, { [NFTA_LOOKUP.DREG]: FIRST_REGISTER })(writer);
    translate(writer, 'dnat', family, 1);
  };
}

interface MapLookup {
  readonly key: readonly Operand[];
  readonly map: string;
}

/** Takes the address from one map, and the port from another. */
export function dnatFromTwo(family: Family, address: MapLookup, port: MapLookup): Expression {
  const register = portRegister(family);
  return (writer) => {
    lookup(address.key, address.map, { [NFTA_LOOKUP.DREG]: FIRST_REGISTER })(writer);
    lookup(port.key, port.map, { [NFTA_LOOKUP.DREG]: register }, register)(writer);
    translate(writer, 'dnat', family, 1);
  };
}

export function snatTo(family: Family, address: string): Expression {
  return (writer) => {
    immediate(writer, FIRST_REGISTER, address);
    translate(writer, 'snat', family, 0);
  };
}

/** To the address that the client connected to. `ports` are the first and the last that it may use. */
export function snatToDestination(family: Family, ports?: readonly [number, number]): Expression {
  return (writer) => {
    ctOriginal(family, 'daddr').load(writer, FIRST_REGISTER);
    ports?.forEach((port, at) => immediate(writer, portRegister(family) + at, hexOf(port, 2)));
    translate(writer, 'snat', family, ports ? 2 : 0);
  };
}
