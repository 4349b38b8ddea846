import type { CniError } from '../attach/cni-error';
import { describeError } from '../model/errors';
import { appendPluginLog } from '../state/plugin-log';
import type { Environment } from './environment';

/** Runtimes drop the standard error of a call that succeeded, so the node's log has it too. */
export function logProblems(
  host: { readonly env: Environment; log(text: string): void },
  stateDir: string | undefined,
  warnings: readonly string[],
  failure: CniError | undefined,
): void {
  const { CNI_COMMAND: verb, CNI_CONTAINERID: containerId, CNI_IFNAME: ifname, CNI_ARGS: args } = host.env;
  const entries = [
    ...warnings.map((msg) => ({ level: 'warn', msg })),
    ...(failure ? [{ level: 'error', msg: failure.message, code: failure.code }] : []),
  ];
  for (const entry of entries) {
    host.log(`${JSON.stringify(entry)}\n`);
    try {
      if (stateDir !== undefined) appendPluginLog(stateDir, { ...entry, verb, containerId, ifname, args });
    } catch (error) {
      host.log(`${JSON.stringify({ level: 'warn', msg: `write the log: ${describeError(error)}` })}\n`);
    }
  }
}
