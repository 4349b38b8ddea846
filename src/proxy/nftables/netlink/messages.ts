import { aligned, encode, NLM_F, Writer } from '../../../linux/netlink/writer';
import type { Netns } from '../../../linux/netns';
import { beginNetfilterMessage, NFNL_SUBSYS, type TableFamily } from '../../../linux/nfnetlink';
import {
  HOOK,
  NFT_DATA_VERDICT,
  NFT_MSG,
  NFT_SET,
  NFTA_CHAIN,
  NFTA_HOOK,
  NFTA_OBJECT_TABLE,
  NFTA_RULE,
  NFTA_SET,
  NFTA_SET_DESC_SIZE,
  VERDICT,
} from './constants';
import type { FieldType, NamedSet, NftChain, NftTable } from './objects';

const NFNL_MSG_BATCH = { BEGIN: 16, END: 17 } as const;
const RULE_USERDATA_COMMENT = 0;
const SET_FLAGS = { timed: NFT_SET.TIMEOUT | NFT_SET.EVAL, intervals: NFT_SET.INTERVAL } as const;
const TYPE_BITS = 6;

/** Starts a request about a table, for `writer.endMessage` to finish. */
export function beginTableMessage(
  writer: Writer,
  { family, name }: NftTable<TableFamily>,
  type: number,
  flags: number,
): number {
  const start = beginNetfilterMessage(writer, NFNL_SUBSYS.NFTABLES, type, flags, family);
  writer.string(NFTA_OBJECT_TABLE, name);
  return start;
}

/** Encodes changes to one table, in the order in which they are made. */
export class TableWriter {
  readonly writer = new Writer();

  constructor(readonly table: NftTable<TableFamily>) {}

  addTable(): void {
    this.#message(NFT_MSG.NEWTABLE, NLM_F.CREATE);
  }

  deleteTable(): void {
    this.#message(NFT_MSG.DELTABLE, 0);
  }

  /** Leaves one that exists as it is, elements included. */
  addSet({ name, key, value, kind, capacity }: NamedSet): void {
    const { writer } = this;
    this.#message(NFT_MSG.NEWSET, NLM_F.CREATE, () => {
      writer.string(NFTA_SET.NAME, name);
      writer.be32(NFTA_SET.ID, 0);
      writer.be32(NFTA_SET.FLAGS, (value ? NFT_SET.MAP : 0) | (kind ? SET_FLAGS[kind] : 0));
      writer.be32(NFTA_SET.KEY_TYPE, typeNumber(key));
      writer.be32(NFTA_SET.KEY_LEN, typeBytes(key));
      if (value) writer.be32(NFTA_SET.DATA_TYPE, value === 'verdict' ? NFT_DATA_VERDICT : typeNumber(value));
      if (value && value !== 'verdict') writer.be32(NFTA_SET.DATA_LEN, typeBytes(value));
      if (capacity) writer.nested(NFTA_SET.DESC, () => writer.be32(NFTA_SET_DESC_SIZE, capacity));
    });
  }

  deleteSet(name: string): void {
    this.#message(NFT_MSG.DELSET, 0, () => this.writer.string(NFTA_SET.NAME, name));
  }

  /** Makes all the chains before any rule, so that they may name one another. */
  addChains(chains: readonly NftChain[]): void {
    this.declareChains(chains);
    this.addRules(chains);
  }

  declareChains(chains: readonly NftChain[]): void {
    for (const chain of chains) this.#declareChain(chain);
  }

  /** To chains that exist. */
  addRules(chains: readonly NftChain[]): void {
    for (const chain of chains) this.#addRulesOf(chain);
  }

  /** Deletes a chain's rules, or without a name those of every chain. */
  flush(chain?: string): void {
    this.#message(
      NFT_MSG.DELRULE,
      0,
      () => chain !== undefined && this.writer.string(NFTA_RULE.CHAIN, chain),
    );
  }

  deleteChain(name: string): void {
    this.#message(NFT_MSG.DELCHAIN, 0, () => this.writer.string(NFTA_CHAIN.NAME, name));
  }

  #declareChain({ name, base }: NftChain): void {
    const { writer } = this;
    this.#message(NFT_MSG.NEWCHAIN, NLM_F.CREATE, () => {
      writer.string(NFTA_CHAIN.NAME, name);
      if (base === undefined) return;
      writer.string(NFTA_CHAIN.TYPE, base.type);
      writer.be32(NFTA_CHAIN.POLICY, VERDICT.accept);
      writer.nested(NFTA_CHAIN.HOOK, () => {
        writer.be32(NFTA_HOOK.HOOKNUM, HOOK[base.hook]);
        writer.be32(NFTA_HOOK.PRIORITY, base.priority);
      });
    });
  }

  #addRulesOf({ name, rules }: NftChain): void {
    const { writer } = this;
    for (const { expressions, comment } of rules) {
      this.#message(NFT_MSG.NEWRULE, NLM_F.CREATE | NLM_F.APPEND, () => {
        writer.string(NFTA_RULE.CHAIN, name);
        writer.nested(NFTA_RULE.EXPRESSIONS, () => expressions.forEach((step) => step(writer)));
        if (comment === undefined) return;
        const header = String.fromCharCode(RULE_USERDATA_COMMENT, comment.length + 1);
        writer.string(NFTA_RULE.USERDATA, header + comment);
      });
    }
  }

  #message(type: number, flags: number, body?: () => unknown): void {
    const start = beginTableMessage(this.writer, this.table, type, flags);
    body?.();
    this.writer.endMessage(start);
  }
}

function typeNumber(fields: readonly FieldType[]): number {
  return fields.reduce((number, field) => (number << TYPE_BITS) | field.number, 0);
}

/** Only the fields of a concatenation are padded. */
function typeBytes(fields: readonly FieldType[]): number {
  return fields.reduce((sum, { bytes }) => sum + (fields.length > 1 ? aligned(bytes) : bytes), 0);
}

function batchMarker(type: number): Buffer {
  return encode((writer) => writer.message(type, 0, () => writer.raw([0, 0, 0, NFNL_SUBSYS.NFTABLES])));
}

const BATCH_BEGIN = batchMarker(NFNL_MSG_BATCH.BEGIN);
const BATCH_END = batchMarker(NFNL_MSG_BATCH.END);

let joined = Buffer.alloc(0);

/**
 * One transaction: the kernel applies all of it or none. It is valid until the next call, since a new
 * half megabyte for each pod would stay in the agent's resident memory long after.
 */
export function batch(parts: readonly Buffer[]): Buffer {
  const all = [BATCH_BEGIN, ...parts, BATCH_END];
  const length = all.reduce((sum, part) => sum + part.length, 0);
  if (length > joined.length) joined = Buffer.allocUnsafeSlow(length * 2);
  let offset = 0;
  for (const part of all) offset += part.copy(joined, offset);
  return joined.subarray(0, length);
}

/** Says how many transactions that took. */
export function commit(netns: Netns, parts: readonly Buffer[]): number {
  if (parts.every((part) => part.length === 0)) return 0;
  netns.netfilter.execute('load nftables rules', batch(parts));
  return 1;
}
