import type { Command } from 'commander';
import { arch } from 'node:os';
import { version } from '../../package.json';
import type { Host } from '../model/host';
import { ignoringClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';

export function addVersionCommand(program: Command, host: Host): void {
  program.version(`byway ${version}`, '--version', 'print the version');
  withOutputFlag(ignoringClusterFlags(program.command('version')))
    .description("print this executable's version; status shows the agents'")
    .action((flags: OutputFlags) =>
      print(host, flags, { version, architecture: arch() }, (report, { wide }) => [
        [`byway ${report.version}`, wide ? ` ${report.architecture}` : ''],
      ]),
    );
}
