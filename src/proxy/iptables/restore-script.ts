import { type IptablesTable, type Jump, type Ruleset, TABLES } from './chain';

/** The input of `iptables-restore --noflush` that turns one ruleset into another: a transaction for each table that differs. */
export function transactions(present: Ruleset, wanted: Ruleset): string[] {
  // On the way out the filter goes first, while connections are still translated.
  const tables = wanted.chains.length > 0 ? TABLES : [...TABLES].reverse();
  return tables.flatMap((table) => {
    const lines = changes(table, present, wanted);
    return lines.length > 0 ? `*${table}\n${lines.join('\n')}\nCOMMIT\n` : [];
  });
}

/** Whether a jump that is there does the job of one that is wanted. */
export function serves(present: Jump, wanted: Jump): boolean {
  return (
    present.table === wanted.table &&
    present.from === wanted.from &&
    present.to === wanted.to &&
    (present.last === true || !wanted.last)
  );
}

function changes(table: IptablesTable, present: Ruleset, wanted: Ruleset): string[] {
  const here = (item: { table: IptablesTable }): boolean => item.table === table;
  const surplus = new Map(present.chains.filter(here).map((chain) => [chain.name, chain]));
  const written = wanted.chains.filter(here).filter((chain) => {
    const old = surplus.get(chain.name);
    surplus.delete(chain.name);
    return !old?.equals(chain);
  });

  const jumps = present.jumps.filter(here);
  const kept = wanted.jumps.map((jump) => jumps.find((candidate) => serves(candidate, jump)));
  const missing = wanted.jumps.filter((jump, index) => here(jump) && kept[index] === undefined);

  return [
    // Declaring a chain creates it, or empties it.
    ...[...written.map(({ name }) => name), ...surplus.keys()].map((name) => `:${name} - [0:0]`),
    ...written.flatMap(({ name, rules }) => rules.map((rule) => `-A ${name} ${rule}`)),
    ...jumps.filter((jump) => !kept.includes(jump)).map(({ from, to }) => `-D ${from} -j ${to}`),
    ...missing.map(({ from, to, last }) => `${last ? '-A' : '-I'} ${from} -j ${to}`),
    ...[...surplus.keys()].map((name) => `-X ${name}`),
  ];
}
