import { type Address, type Family, hostPrefix } from '../../model/net/address';
import { familyNumbered, FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';
import { dumpRequest } from './links';

const RTM_NEWRULE = 32;
const RTM_DELRULE = 33;
const RTM_GETRULE = 34;
const FIB_RULE_HDR_BYTES = 12;
const FRA = {
  SRC: 2,
  IIFNAME: 3,
  PRIORITY: 6,
  FWMARK: 10,
  TABLE: 15,
  FWMASK: 16,
  PROTOCOL: 21,
  IP_PROTO: 22,
} as const;
const FR_ACT_TO_TBL = 1;
const FR_ACT_BLACKHOLE = 6;

/** A routing policy rule that sends marked packets to a table. */
export interface MarkRule {
  readonly family: Family;
  readonly protocol: number;
  readonly priority: number;
  readonly mark: number;
  readonly mask: number;
  readonly table: number;
}

export function listMarkRules(netns: Netns): MarkRule[] {
  return netns.route.query('list policy rules', dumpRequest(RTM_GETRULE, FIB_RULE_HDR_BYTES), decodeMarkRule);
}

export function writeAddMarkRule(writer: Writer, rule: MarkRule): void {
  writeRule(writer, RTM_NEWRULE, NLM_F.CREATE | NLM_F.EXCL, rule);
}

export function writeDeleteMarkRule(writer: Writer, rule: MarkRule): void {
  writeRule(writer, RTM_DELRULE, 0, rule);
}

function writeRule(writer: Writer, type: number, flags: number, rule: MarkRule): void {
  writer.message(type, flags, () => {
    writer.raw([FAMILY_NUMBER[rule.family], 0, 0, 0, 0, 0, 0, FR_ACT_TO_TBL]);
    writer.word(0);
    writer.u32(FRA.PRIORITY, rule.priority);
    writer.u32(FRA.FWMARK, rule.mark);
    writer.u32(FRA.FWMASK, rule.mask);
    writer.u32(FRA.TABLE, rule.table);
    writer.binary(FRA.PROTOCOL, [rule.protocol]);
  });
}

export function decodeMarkRule(body: Buffer): MarkRule | undefined {
  const attributes = new Attributes(body, FIB_RULE_HDR_BYTES);
  const family = familyNumbered(body[0]);
  const mark = attributes.u32(FRA.FWMARK);
  if (family === undefined || mark === undefined || body[7] !== FR_ACT_TO_TBL) return undefined;
  return {
    family,
    protocol: attributes.u8(FRA.PROTOCOL) ?? 0,
    priority: attributes.u32(FRA.PRIORITY) ?? 0,
    mark,
    mask: attributes.u32(FRA.FWMASK) ?? 0xffffffff,
    table: attributes.u32(FRA.TABLE) ?? body.readUInt8(4),
  };
}

/** A routing policy rule that drops what came in by a link, or one protocol's packets from an address. */
export interface BlackholeRule {
  readonly family: Family;
  readonly link?: string;
  readonly source?: Address;
  readonly ipProtocol?: number;
}

export function listBlackholeRules(netns: Netns, priority: number): BlackholeRule[] {
  return netns.route.query('list policy rules', dumpRequest(RTM_GETRULE, FIB_RULE_HDR_BYTES), (body) => {
    const [attributes, family] = [new Attributes(body, FIB_RULE_HDR_BYTES), familyNumbered(body[0])];
    if (!family || body[7] !== FR_ACT_BLACKHOLE || attributes.u32(FRA.PRIORITY) !== priority)
      return undefined;
    const source = attributes.hex(FRA.SRC) as Address | undefined;
    return { family, link: attributes.string(FRA.IIFNAME), source, ipProtocol: attributes.u8(FRA.IP_PROTO) };
  });
}

export function writeBlackholeRule(
  writer: Writer,
  action: 'add' | 'delete',
  priority: number,
  { family, link, source, ipProtocol }: BlackholeRule,
): void {
  writer.message(action === 'add' ? RTM_NEWRULE : RTM_DELRULE, action === 'add' ? NLM_F.CREATE : 0, () => {
    writer.raw([
      FAMILY_NUMBER[family],
      0,
      source ? hostPrefix(source).length : 0,
      0,
      0,
      0,
      0,
      FR_ACT_BLACKHOLE,
    ]);
    writer.word(0);
    writer.u32(FRA.PRIORITY, priority);
    if (link !== undefined) writer.string(FRA.IIFNAME, link);
    if (source !== undefined) writer.hex(FRA.SRC, source);
    if (ipProtocol !== undefined) writer.binary(FRA.IP_PROTO, [ipProtocol]);
  });
}
