import { createHash } from 'node:crypto';
import { type Digest, digestOfAll } from '../digest';

/** In the order of writing. Each is a transaction, and a VIP must be translated before it is screened. */
export const TABLES = ['mangle', 'nat', 'filter'] as const;
export type IptablesTable = (typeof TABLES)[number];

export const CHAIN_PREFIX = 'BYWAY-';
const MAX_NAME_LENGTH = 28;

/** One of Byway's chains. Its rules are spelled as `iptables-save` prints them, less `-A <name>`. */
export class IptablesChain {
  #digest: Digest | undefined;

  constructor(
    readonly table: IptablesTable,
    readonly name: string,
    readonly rules: readonly string[],
  ) {}

  get key(): string {
    return `${this.table} ${this.name}`;
  }

  get digest(): Digest {
    return (this.#digest ??= digestOfAll([
      this.key,
      ...this.rules.map((rule, position) => `${this.key} ${position} ${meaningOf(rule)}`),
    ]));
  }

  equals({ rules }: IptablesChain): boolean {
    return (
      rules === this.rules ||
      (rules.length === this.rules.length && rules.every((rule, index) => rule === this.rules[index]))
    );
  }
}

/** A rule of a built-in chain that does nothing but call one of ours. */
export interface Jump {
  readonly table: IptablesTable;
  readonly from: string;
  readonly to: string;
  /** It comes after all of the pod's own rules. Other jumps go first, and may be overtaken. */
  readonly last?: boolean;
}

/** All that Byway has in one family. */
export interface Ruleset {
  readonly chains: readonly IptablesChain[];
  readonly jumps: readonly Jump[];
}

export const EMPTY_RULESET: Ruleset = { chains: [], jumps: [] };

/** A name for what is too long to spell out. Tenants choose addresses and ports, so the hash is a strong one. */
export function hashedName(kind: string, identity: string): string {
  const hash = createHash('sha256').update(identity).digest('hex').toUpperCase();
  return `${CHAIN_PREFIX}${kind}-${hash}`.slice(0, MAX_NAME_LENGTH);
}

/** Flavours and versions print a rule's options in different orders, and round a probability's last digit either way. */
function meaningOf(rule: string): string {
  return rule
    .replace(/(?<=--probability )\S+/, (odds) => String(Math.round(1 / Number(odds))))
    .split(/ (?=-)/)
    .sort()
    .join(' ');
}
