import { CniCode, CniError, step } from '../attach/cni-error';
import { offerAddonDirectory } from '../linux/addon';
import { STATE_DIR_VARIABLE } from '../model/api/names';
import { describeError } from '../model/errors';
import {
  isAtLeast,
  LATEST_VERSION,
  SUPPORTED_VERSIONS,
  type Verb,
  VERB_SINCE,
} from '../model/npwg/cni-versions';
import { quote } from '../model/problem';
import { isJsonObject, type JsonObject, parseTypedJson, stringField } from '../model/typed-json';
import { StateLayout } from '../state/layout';
import { add } from './add';
import type { PluginCall } from './call';
import { ipamSectionOf, ipamStateDirOf, parseConfig, stateDirOf } from './config';
import { containerInterfaceOf, type Environment, required } from './environment';
import { logProblems } from './log';

/** A pod's annotations come to 256 KiB at most, and escaping can make that six times as long. */
export const MAX_INPUT_BYTES = 2 * 1024 * 1024;

/** The running process, as `main` hands it to the plugin. */
export interface PluginHost {
  readonly env: Environment;
  /** All of standard input, or nothing if it is longer than `limit` bytes. */
  read(limit: number): string | undefined;
  print(text: string): void;
  log(text: string): void;
}

/** Answers one CNI call and returns the exit code. Everything that a pod without networks doesn't need loads late. */
export async function runPlugin(host: PluginHost): Promise<number> {
  const { env } = host;
  const warnings: string[] = [];
  let raw: JsonObject | undefined;
  let failure: CniError | undefined;
  try {
    const verb = verbOf(env);
    // These two must answer whatever they are given.
    const lenient = verb === 'DEL' || verb === 'VERSION';
    raw = lenient ? orUndefined(() => readConfig(host)) : readConfig(host);
    const answer = await dispatch(verb, env, raw ?? {}, (message) => warnings.push(message));
    if (answer !== undefined) host.print(`${JSON.stringify(answer)}\n`);
  } catch (error) {
    failure = new CniError(error instanceof CniError ? error.code : CniCode.Internal, describeError(error));
    // Runtimes show `msg` and `details` joined, and some only the first, so that has it all.
    const answer = {
      cniVersion: answerVersion(raw ?? {}),
      code: failure.code,
      msg: failure.message,
      details: '',
    };
    host.print(`${JSON.stringify(answer)}\n`);
  }
  if (failure !== undefined || warnings.length > 0) {
    logProblems(
      host,
      orUndefined(() => raw && (ipamSectionOf(raw) ? ipamStateDirOf(raw, env) : stateDirOf(raw))),
      warnings,
      failure,
    );
  }
  return failure === undefined ? 0 : 1;
}

function verbOf(env: Environment): Verb | 'VERSION' {
  const verb = required(env, 'CNI_COMMAND');
  if (verb === 'VERSION' || Object.hasOwn(VERB_SINCE, verb)) return verb as Verb | 'VERSION';
  throw new CniError(CniCode.InvalidEnvironment, `CNI_COMMAND ${quote(verb)} is not a CNI verb`);
}

function readConfig(host: PluginHost): JsonObject {
  const text = step(CniCode.IoFailure, 'read standard input', () => host.read(MAX_INPUT_BYTES));
  return step(CniCode.DecodingFailure, 'decode the config', () => {
    if (text === undefined) throw new Error(`it is larger than the limit of ${MAX_INPUT_BYTES} bytes`);
    const config = parseTypedJson(text);
    if (isJsonObject(config)) return config;
    throw new Error('it is not a JSON object');
  });
}

async function dispatch(
  verb: Verb | 'VERSION',
  env: Environment,
  raw: JsonObject,
  warn: (message: string) => void,
): Promise<JsonObject | undefined> {
  if (verb === 'VERSION') return { cniVersion: answerVersion(raw), supportedVersions: SUPPORTED_VERSIONS };
  const ipam = orUndefined(() => ipamSectionOf(raw));
  if (ipam !== undefined) {
    const find = (): string => step(CniCode.InvalidConfig, 'read "ipam"', () => ipamStateDirOf(raw, env));
    const stateDir = verb === 'DEL' ? (orUndefined(find) ?? stateDirOf({})) : find();
    return (await import('./ipam/run')).runIpam(verb, { env, raw, ipam, stateDir, warn });
  }
  const layout = new StateLayout(orUndefined(() => stateDirOf(raw)) ?? stateDirOf({}));
  offerAddonDirectory(layout.root);
  const host = { env: { ...env, [STATE_DIR_VARIABLE]: layout.root } };
  if (verb === 'DEL') {
    const { del } = await import('./del');
    await del({ layout, host, warn }, containerInterfaceOf(env), env.CNI_NETNS);
    return undefined;
  }
  const cniVersion = agreedVersion(verb, raw);
  // A failing STATUS can make the whole node not ready, and pods without networks never depend on us.
  if (verb === 'STATUS') return undefined;
  const config = step(CniCode.InvalidConfig, "read Byway's config", () => parseConfig(raw));
  const call: PluginCall = { env, cniVersion, config, raw, layout, host, warn };
  if (verb === 'ADD') return add(call);
  if (verb === 'CHECK') await (await import('./check')).check(call);
  else await (await import('./gc')).gc(call);
  return undefined;
}

function agreedVersion(verb: Verb, raw: JsonObject): string {
  const version = step(CniCode.DecodingFailure, 'decode the config', () => stringField(raw, 'cniVersion'));
  if (version === undefined || !SUPPORTED_VERSIONS.includes(version)) {
    const message = `cniVersion is ${quote(version)}, and Byway speaks ${SUPPORTED_VERSIONS.join(', ')}`;
    throw new CniError(CniCode.IncompatibleVersion, message);
  }
  if (isAtLeast(version, VERB_SINCE[verb])) return version;
  throw new CniError(
    CniCode.IncompatibleVersion,
    `${verb} needs cniVersion ${VERB_SINCE[verb]}, not ${version}`,
  );
}

function answerVersion(raw: JsonObject): string {
  return orUndefined(() => stringField(raw, 'cniVersion')) ?? LATEST_VERSION;
}

function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
