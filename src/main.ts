import { runPlugin } from './cni/run';
import { readAll, STDERR, STDIN, STDOUT, writeAll } from './cni/stdio';
import { setSearchPath, SYSTEM_PATH } from './linux/search-path';
import type { Host } from './model/host';

function host(): Host {
  return {
    args: process.argv.slice(2),
    env: process.env,
    executable: process.execPath,
    invokedAs: process.argv0,
    pid: process.pid,
    get stdin() {
      return process.stdin;
    },
    stdout: process.stdout,
    stderr: process.stderr,
    stopSignal() {
      const stop = new AbortController();
      for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
      return stop.signal;
    },
  };
}

async function main(): Promise<number> {
  setSearchPath(`${process.env.PATH ?? ''}:${SYSTEM_PATH}`);
  if (process.env.CNI_COMMAND !== undefined) {
    const exitCode = await runPlugin({
      env: process.env,
      read: (limit) => readAll(STDIN, limit),
      print: (text) => writeAll(STDOUT, text),
      log: (text) => writeAll(STDERR, text),
    });
    // All is written, and taking the heap apart would cost the runtime another 1.5 ms.
    process.exit(exitCode);
  }
  // The build puts this module and all that it imports in a bundle of their own, which a plugin call never reads.
  const { runCli } = await import('./cli/run');
  return runCli(host());
}

void main().then((exitCode) => {
  process.exitCode = exitCode;
});
