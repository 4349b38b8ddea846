import type { Attributes } from '../../linux/netlink/reader';
import {
  NFTA_BITWISE,
  NFTA_CHAIN,
  NFTA_CMP,
  NFTA_CT,
  NFTA_DATA,
  NFTA_DYNSET,
  NFTA_EXPR,
  NFTA_HASH,
  NFTA_HOOK,
  NFTA_IMMEDIATE,
  NFTA_LOOKUP,
  NFTA_META,
  NFTA_NAT,
  NFTA_NG,
  NFTA_PAYLOAD,
  NFTA_REJECT,
  NFTA_RULE,
  NFTA_VERDICT,
  VERDICT,
} from './netlink/constants';
import type { Data } from './netlink/objects';

/** The attributes that give an expression its meaning. The kernel lists registers and defaults differently. */
const MEANING = new Map<string, { plain?: readonly number[]; data?: readonly number[] }>([
  ['payload', { plain: [NFTA_PAYLOAD.BASE, NFTA_PAYLOAD.OFFSET, NFTA_PAYLOAD.LEN] }],
  ['meta', { plain: [NFTA_META.KEY] }],
  ['ct', { plain: [NFTA_CT.KEY] }],
  ['bitwise', { data: [NFTA_BITWISE.MASK, NFTA_BITWISE.XOR] }],
  ['cmp', { plain: [NFTA_CMP.OP], data: [NFTA_CMP.DATA] }],
  ['lookup', { plain: [NFTA_LOOKUP.SET] }],
  ['immediate', { data: [NFTA_IMMEDIATE.DATA] }],
  ['numgen', { plain: [NFTA_NG.MODULUS] }],
  ['hash', { plain: [NFTA_HASH.MODULUS, NFTA_HASH.SEED] }],
  ['nat', { plain: [NFTA_NAT.TYPE] }],
  ['reject', { plain: [NFTA_REJECT.TYPE] }],
  ['dynset', { plain: [NFTA_DYNSET.SET_NAME, NFTA_DYNSET.TIMEOUT] }],
]);

/** This text and a rule's are the same for a request of ours and for the kernel's listing. */
export function chainText(chain: Attributes): string {
  const hook = chain.nested(NFTA_CHAIN.HOOK);
  const base = hook && [
    chain.string(NFTA_CHAIN.TYPE),
    hook.be32(NFTA_HOOK.HOOKNUM),
    hook.be32(NFTA_HOOK.PRIORITY),
    chain.be32(NFTA_CHAIN.POLICY),
  ];
  return ['chain', chain.string(NFTA_CHAIN.NAME), base].join(' ');
}

type DescribedRule = readonly [chain: string, ...expressions: string[]];

export function describeRule(rule: Attributes): DescribedRule {
  const expressions = rule.nested(NFTA_RULE.EXPRESSIONS)?.list() ?? [];
  return [rule.string(NFTA_RULE.CHAIN) ?? '', ...expressions.map(expressionText)];
}

/** Numbers each chain's rules. Not while they are listed: another writer's transaction makes a listing start again. */
export function ruleTexts(rules: readonly DescribedRule[]): string[] {
  const counts = new Map<string, number>();
  return rules.map(([chain, ...expressions]) => {
    const position = counts.get(chain) ?? 0;
    counts.set(chain, position + 1);
    return ['rule', chain, position, ...expressions].join(' ');
  });
}

function expressionText(expression: Attributes): string {
  const name = expression.string(NFTA_EXPR.NAME) ?? '';
  const attributes = expression.nested(NFTA_EXPR.DATA);
  const { plain = [], data = [] } = MEANING.get(name) ?? {};
  return [
    name,
    ...plain.map((type) => attributes?.hex(type)),
    ...data.map((type) => readData(attributes?.nested(type))),
  ].join();
}

export function readData(data: Attributes | undefined): string {
  const verdict = data?.nested(NFTA_DATA.VERDICT);
  if (verdict === undefined) return data?.hex(NFTA_DATA.VALUE) ?? '';
  return `${verdict.be32(NFTA_VERDICT.CODE) ?? ''}${verdict.string(NFTA_VERDICT.CHAIN) ?? ''}`;
}

/** What `readData` gives for it. */
export function dataText(data: Data): string {
  return typeof data === 'string' ? data : `${VERDICT[data.code]}${'chain' in data ? data.chain : ''}`;
}

/** Stands for the value of an element that ends a range. */
export const INTERVAL_END = 'end';

export function elementText(set: string, key: string, value = ''): string {
  return `${set} ${key} ${value}`;
}
