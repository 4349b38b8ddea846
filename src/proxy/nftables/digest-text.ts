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

/** Describes chains and rules as text, which is the same for a request of ours and for the kernel's listing. */
export class ChainDescriber {
  readonly #ruleCounts = new Map<string, number>();

  chain(chain: Attributes): string {
    const hook = chain.nested(NFTA_CHAIN.HOOK);
    const base = hook && [
      chain.string(NFTA_CHAIN.TYPE),
      hook.be32(NFTA_HOOK.HOOKNUM),
      hook.be32(NFTA_HOOK.PRIORITY),
      chain.be32(NFTA_CHAIN.POLICY),
    ];
    return ['chain', chain.string(NFTA_CHAIN.NAME), base].join(' ');
  }

  /** A chain's rules must come in order. */
  rule(rule: Attributes): string {
    const chain = rule.string(NFTA_RULE.CHAIN) ?? '';
    const position = this.#ruleCounts.get(chain) ?? 0;
    this.#ruleCounts.set(chain, position + 1);
    const expressions = rule.nested(NFTA_RULE.EXPRESSIONS)?.list() ?? [];
    return ['rule', chain, position, ...expressions.map(expressionText)].join(' ');
  }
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
