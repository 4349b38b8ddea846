import { Option, type Command } from 'commander';
import { CLEAN_ENVIRONMENT } from '../linux/search-path';
import type { Host } from '../model/host';
import { printable } from '../model/problem';
import { cleanUp } from '../sandbox/clean-up';
import { describeFinding, type Finding } from '../sandbox/garbage-finding';
import { StateLayout } from '../state/layout';
import { withStateFlags } from './install-flags';

interface CleanupFlags {
  readonly stateDir: string;
  readonly hostRoot: string;
  readonly all?: true;
  readonly dryRun?: true;
  readonly output: 'text' | 'json';
}

const WORDS: Readonly<Record<Finding['outcome'], string>> = {
  garbage: 'would collect',
  damaged: 'would set aside',
  programmed: 'would clear',
  collected: 'collected',
  'set-aside': 'set aside',
  unprogrammed: 'cleared',
  failed: 'failed',
  busy: 'busy',
  unseen: 'not judged',
  newer: 'left alone',
};
const UNFINISHED: readonly Finding['outcome'][] = ['set-aside', 'failed', 'busy', 'unseen', 'newer'];

export function addCleanupCommand(program: Command, host: Host): void {
  const command = program
    .command('cleanup')
    .description("run this node's lost DELs, so that dead pods' addresses are free again")
    .option('--all', "also remove Byway's rules and routes from live pods; the agent must be stopped")
    .option('--dry-run', 'only list what would be done');
  withStateFlags(command)
    .addOption(new Option('-o, --output <format>', 'what to print').choices(['text', 'json']).default('text'))
    .action((flags: CleanupFlags) => runCleanup(host, flags));
}

async function runCleanup(host: Host, flags: CleanupFlags): Promise<void> {
  const node = {
    layout: new StateLayout(flags.stateDir),
    host: { env: CLEAN_ENVIRONMENT, root: flags.hostRoot, signal: host.stopSignal() },
    warn: (message: string) => void host.stderr.write(`byway: ${printable(message)}\n`),
  };
  const findings = await cleanUp(node, flags);
  host.stdout.write(
    flags.output === 'json' ? `${JSON.stringify({ findings }, null, 2)}\n` : asText(findings),
  );
  if (node.host.signal.aborted) throw new Error('interrupted: run it again to finish');
  const left = findings.filter(({ outcome }) => UNFINISHED.includes(outcome));
  if (left.length === 0 || flags.dryRun) return;
  const cure = left.some(({ outcome }) => outcome === 'set-aside')
    ? ": release a damaged record's addresses by hand, once its pod has ended"
    : ' yet';
  throw new Error(`${left.length} of ${findings.length} could not be cleaned up${cure}`);
}

function asText(findings: readonly Finding[]): string {
  if (findings.length === 0) return 'Nothing to clean up.\n';
  const width = Math.max(...findings.map(({ outcome }) => WORDS[outcome].length));
  const line = (finding: Finding): string =>
    `${WORDS[finding.outcome].padEnd(width)}  ${describeFinding(finding)}`;
  return findings.map((finding) => `${printable(line(finding))}\n`).join('');
}
