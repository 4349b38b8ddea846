import type { Family } from '../../model/net/address';
import { familyNumbered, FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';
import { dumpRequest } from './links';

const RTM_NEWRULE = 32;
const RTM_DELRULE = 33;
const RTM_GETRULE = 34;
const FIB_RULE_HDR_BYTES = 12;
const FRA = { PRIORITY: 6, FWMARK: 10, TABLE: 15, FWMASK: 16, PROTOCOL: 21 } as const;
const FR_ACT_TO_TBL = 1;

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
