import { spawn } from 'node:child_process';
import { TOOLS_PATH } from '../../build/setup/cache';
import { allowing } from '../support/slowdown';

export type Argv = readonly string[];

export interface RunOptions {
  input?: string;
  env?: Record<string, string>;
  timeoutMs?: number;
}

export interface Outcome {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** The whole environment of the lab's programs: the user's proxy or KUBECONFIG would misdirect them. */
export const LAB_ENV = { PATH: TOOLS_PATH };

/** Runs a program to its end, however that turns out. */
export function attempt(argv: Argv, { input, env, timeoutMs = 90_000 }: RunOptions = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const child = spawn(argv[0]!, argv.slice(1), { env: { ...LAB_ENV, ...env } });
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
    const timer = setTimeout(() => {
      child.kill('SIGKILL');
      // Its children may hold the pipes open.
      child.stdout.destroy();
      child.stderr.destroy();
      output.stderr += `\nkilled after ${allowing(timeoutMs)} ms`;
    }, allowing(timeoutMs));
    child.on('error', reject).on('close', (code) => {
      clearTimeout(timer);
      resolve({ code, ...output });
    });
    // A program may exit without reading its input; its exit code tells.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Runs a program and returns its output. Throws unless it succeeds. */
export async function run(argv: Argv, options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await attempt(argv, options);
  if (code !== 0) throw new Error(`${argv.join(' ')} ended with ${code}: ${(stderr || stdout).trim()}`);
  return stdout;
}
