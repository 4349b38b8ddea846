import { CHAIN_PREFIX, IptablesChain, type IptablesTable, type Jump, type Ruleset, TABLES } from './chain';

export interface Listing extends Ruleset {
  /** The tables in which nothing is anyone else's. */
  readonly unshared: readonly IptablesTable[];
  /** The tables that were written with `nft` in terms that iptables can't show. */
  readonly unreadable: readonly IptablesTable[];
}

/** Finds Byway's chains and jumps in what `iptables-save` printed. */
export function parseListing(text: string): Listing {
  const sections = new Map(
    text.split(/^\*/m).map((section) => [section.slice(0, section.indexOf('\n')), section] as const),
  );
  const tables = TABLES.flatMap((table) => {
    const section = sections.get(table);
    return section === undefined ? [] : [parseTable(table, section.split('\n'))];
  });
  return {
    chains: tables.flatMap(({ chains }) => chains),
    jumps: tables.flatMap(({ jumps }) => jumps),
    unshared: tables.filter(({ shared }) => !shared).map(({ table }) => table),
    unreadable: TABLES.filter((table) => text.includes(`# Table \`${table}' is incompatible`)),
  };
}

function parseTable(
  table: IptablesTable,
  lines: readonly string[],
): Ruleset & { table: IptablesTable; shared: boolean } {
  const declared = new Map<string, { policy: string; rules: string[] }>();
  for (const line of lines) {
    const [, name, policy = ''] = /^:(\S+) (\S+)/.exec(line) ?? [];
    if (name !== undefined) declared.set(name, { policy, rules: [] });
    const [, chain = '', rule = ''] = /^-A (\S+) ?(.*)$/.exec(line) ?? [];
    declared.get(chain)?.rules.push(rule);
  }

  const found = { table, chains: [] as IptablesChain[], jumps: [] as Jump[], shared: false };
  for (const [name, { policy, rules }] of declared) {
    if (name.startsWith(CHAIN_PREFIX)) {
      found.chains.push(new IptablesChain(table, name, rules.map(withoutDottedTails).map(withLowerCaseMacs)));
      continue;
    }
    const jumps = rules.flatMap((rule, position) => {
      const to = /^-j (BYWAY-[\w-]+)$/.exec(rule)?.[1];
      return to === undefined ? [] : { table, from: name, to, last: position === rules.length - 1 };
    });
    found.jumps.push(...jumps);
    if (policy !== 'ACCEPT' || jumps.length < rules.length) found.shared = true;
  }
  return found;
}

/** Before 1.8.7 iptables printed them in upper case. */
function withLowerCaseMacs(rule: string): string {
  return rule.replace(/--mac-source \S+/, (option) => option.toLowerCase());
}

/** The C library prints `::1:2` as `::0.1.0.2`. */
function withoutDottedTails(rule: string): string {
  return rule.replace(/::(\d+\.\d+\.\d+\.\d+)/g, (_, dotted: string) => {
    const bytes = Buffer.from(dotted.split('.').map(Number));
    return `::${bytes.readUInt16BE(0).toString(16)}:${bytes.readUInt16BE(2).toString(16)}`;
  });
}
