/** The gateway's own nftables tables, beside those that the agent programs. */
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { TABLE } from '../proxy/nftables/netlink/constants';

const NFT_TIMEOUT_MS = 10_000;

export interface NftTableSpec {
  /** Each with its type and timeout. Packets fill them. */
  readonly timedSets?: Readonly<Record<string, string>>;
  readonly chains: Readonly<Record<string, { readonly hook?: string; readonly rules: readonly string[] }>>;
}

/** One transaction, which keeps what the sets hold. */
export function declareTable(family: string, { timedSets = {}, chains }: NftTableSpec): string {
  const table = `${family} ${TABLE}`;
  return [
    `add table ${table}`,
    ...Object.entries(timedSets).map(
      ([name, type]) => `add set ${table} ${name} { ${type}; flags dynamic, timeout; }`,
    ),
    ...Object.entries(chains).flatMap(([name, { hook, rules }]) => [
      `add chain ${table} ${name} { ${hook === undefined ? '' : `type filter hook ${hook};`} }`,
      `flush chain ${table} ${name}`,
      ...rules.map((rule) => `add rule ${table} ${name} ${rule}`),
    ]),
    '',
  ].join('\n');
}

/** The script stays in `directory`, for whoever wants to read it. */
export async function loadScript(directory: string, name: string, script: string): Promise<void> {
  const file = join(directory, `${name}.nft`);
  writeFileSync(file, script);
  await promisify(execFile)('nft', ['-f', file], { timeout: NFT_TIMEOUT_MS });
}
