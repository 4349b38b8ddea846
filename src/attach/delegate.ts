import { lstatSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { type ProgramExit, runProgram } from '../linux/run-program';
import { findPrograms } from '../linux/search-path';
import { printable, quote } from '../model/problem';
import { isJsonObject, parseTypedJson, type JsonObject } from '../model/typed-json';

const MAX_OUTPUT_BYTES = 1024 * 1024;
const STDERR_KEPT = 2000;

/** Where delegates run. */
export interface DelegateHost {
  /** Their environment, to which the CNI variables are added. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Where the host's root is mounted, for a caller in a container. */
  readonly root?: string;
  /** The path of the host's network namespace, for a caller in another. */
  readonly netns?: string;
  /** Ends a running delegate. */
  readonly signal?: AbortSignal;
}

export interface DelegateCall {
  readonly host: DelegateHost;
  readonly cniPath: string;
  readonly timeoutSeconds: number;
  /** The delegate inherits this lock, so that nobody cleans up behind one that outlives us. */
  readonly lockFd?: number;
}

/** A delegate exited with a status other than 0, unlike one that crashed or hung. */
export class DelegateExitError extends Error {
  constructor(
    message: string,
    /** The CNI error code that it printed. */
    readonly code: unknown,
  ) {
    super(message);
  }
}

/** Of an error from `runDelegate`: the delegate's own refusal, unless it crashed or hung. */
export function refusalIn(error: unknown): DelegateExitError | undefined {
  return error instanceof Error && error.cause instanceof DelegateExitError ? error.cause : undefined;
}

/** The plugin's path on the host. `type` must have passed `isPluginType`. */
export function findPlugin(type: string, cniPath: string, root = '/'): string {
  const paths = cniPath
    .split(':')
    .flatMap((directory) => (isAbsolute(directory) ? join(directory, type) : []));
  // A link's target can only be resolved from within the host's root.
  const found = paths.find((path) => lstatSync(join(root, path), { throwIfNoEntry: false }) !== undefined);
  if (found === undefined) throw new Error(`plugin ${type} is not installed in CNI_PATH (${quote(cniPath)})`);
  return found;
}

/** Runs one plugin and returns its standard output. */
export async function runDelegate(
  config: JsonObject,
  variables: Readonly<Record<string, string>>,
  call: DelegateCall,
): Promise<string> {
  const type = String(config.type);
  const path = findPlugin(type, call.cniPath, call.host.root);
  try {
    const { status, stdout, stderr } = await execute(path, JSON.stringify(config), variables, call);
    if (status === 0) return stdout;
    const raw = stderr.trim() || stdout.trim().slice(0, STDERR_KEPT) || 'no message';
    const error = errorIn(stdout);
    const message = printable(error?.message ?? raw);
    if (typeof status === 'string') throw new Error(`killed by ${status}: ${message}`);
    throw new DelegateExitError(`${message} (exit status ${status})`, error?.code);
  } catch (cause) {
    throw new Error(`${type} ${variables.CNI_COMMAND ?? ''}`, { cause });
  }
}

function errorIn(stdout: string): { message: string; code: unknown } | undefined {
  try {
    const error = parseTypedJson(stdout);
    if (!isJsonObject(error) || typeof error.msg !== 'string') return undefined;
    const details = typeof error.details === 'string' && error.details !== '' ? `: ${error.details}` : '';
    return { message: `${error.msg}${details}`.slice(0, STDERR_KEPT), code: error.code };
  } catch {
    return undefined; // Not a CNI error: the caller quotes the raw output.
  }
}

export function commandLine(path: string, { root, netns }: DelegateHost): [string, string[]] {
  const options = [
    ...(root === undefined || root === '/' ? [] : [`--root=${root}`, `--wd=${root}`]),
    ...(netns === undefined ? [] : [`--net=${netns}`]),
  ];
  return options.length === 0 ? [path, []] : ['nsenter', [...options, '--', path]];
}

function execute(
  path: string,
  input: string,
  variables: Readonly<Record<string, string>>,
  { host, cniPath, timeoutSeconds, lockFd }: DelegateCall,
): Promise<ProgramExit> {
  const inherited = Object.entries(host.env).filter(([name]) => !name.startsWith('CNI_'));
  const [command, args] = commandLine(path, host);
  const program = isAbsolute(command) ? command : findPrograms(command)[0];
  if (program === undefined) throw new Error(`${command} is not installed`);
  return runProgram({
    argv: [program, ...args],
    env: { ...Object.fromEntries(inherited), ...variables, CNI_PATH: cniPath },
    input,
    inheritedFd: lockFd,
    timeoutSeconds,
    maxOutputBytes: MAX_OUTPUT_BYTES,
    keptErrorLength: STDERR_KEPT,
    signal: host.signal,
  });
}
