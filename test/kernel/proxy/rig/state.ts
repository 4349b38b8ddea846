import type { Namespace } from './namespace';

/** Every rule and route of a namespace as the system's own programs show it, without what says nothing of packets. */
export async function kernelState(namespace: Namespace) {
  const [json, rules, routes] = (
    await namespace.sh(`
      if nft list tables | grep -q byway; then nft -j list ruleset; else echo '{"nftables":[]}'; fi; echo @@
      for flavour in nft legacy; do iptables-$flavour-save; ip6tables-$flavour-save; done 2>/dev/null; echo @@
      for family in 4 6; do ip -$family route show table all; ip -$family rule; done`)
  ).split('@@');
  return {
    nftables: nftablesState(JSON.parse(json).nftables),
    iptables: iptablesState(rules),
    routes: routes
      .split('\n')
      .filter((line) => !/fe80|ff00/.test(line))
      .sort(),
  };
}

function nftablesState(objects) {
  const rules = {};
  const others: string[] = [];
  for (const object of objects) {
    const [[kind, fields]] = Object.entries<Record<string, never>>(object);
    if (!/^byway/.test(fields.table)) continue;
    const elem = (fields.elem as object[])?.map((element) => JSON.stringify(element)).sort();
    if (kind === 'rule')
      (rules[`${fields.family} ${fields.table} ${fields.chain}`] ??= []).push(JSON.stringify(fields.expr));
    else others.push(JSON.stringify({ kind, ...fields, elem, handle: undefined, size: undefined }));
  }
  return { rules, others: others.sort() };
}

/** Leaves out empty built-in chains: the legacy flavour can't remove a table. */
function iptablesState(text: string) {
  const chains = {};
  let [program, table] = ['', ''];
  for (const line of text.split('\n')) {
    const [first, second, third, fourth] = line.split(' ');
    if (third === 'by') program = fourth;
    else if (line.startsWith('*')) table = line.slice(1);
    else if (line.startsWith(':') && second !== 'ACCEPT')
      chains[`${program} ${table} ${first.slice(1)}`] = [];
    else if (first === '-A') (chains[`${program} ${table} ${second}`] ??= []).push(line);
  }
  return chains;
}
