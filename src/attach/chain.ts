/** The verbs on one attachment's plugins, in the order and with the inputs that the CNI spec gives a runtime. */
import { isJsonObject, parseTypedJson, type JsonObject } from '../model/typed-json';
import type { Delegation } from '../state/record-format';
import { convertResult } from './cni-result';
import { isAtLeast, VERB_SINCE, type Verb } from '../model/npwg/cni-versions';
import { refusalIn, runDelegate, type DelegateCall } from './delegate';
import { podInput } from './delegate-input';

export interface PodCall extends DelegateCall {
  readonly containerId: string;
  /** Empty once the namespace is gone. */
  readonly netnsPath: string;
}

/** A failure, and the part of the attachment that still needs a DEL. */
export interface ChainFailure {
  readonly error: unknown;
  readonly remains: Delegation;
}

export async function addChain(
  delegation: Delegation,
  call: PodCall,
): Promise<{ result: JsonObject } | ChainFailure> {
  const { plugins, cniVersion } = delegation.chain;
  let result: JsonObject | undefined;
  for (const [index, plugin] of plugins.entries()) {
    try {
      const output = await run('ADD', delegation, plugin, result, call);
      result = convertResult(parseResult(output, plugin), cniVersion);
    } catch (error) {
      // A plugin that rejects its config rejects it on DEL too, so it gets one DEL now and no retry. One
      // that crashed or hung may hold an address, and stays in the record.
      const refused = refusalIn(error) !== undefined;
      if (refused) await deleteChain(only({ ...delegation, result }, [plugin]), call);
      return {
        error,
        remains: only({ ...delegation, result }, plugins.slice(0, refused ? index : index + 1)),
      };
    }
  }
  return { result: result ?? {} };
}

/** Goes on past a plugin that fails, so that a broken one late in the list can't hold on to the address. */
export async function deleteChain(delegation: Delegation, call: PodCall): Promise<ChainFailure | undefined> {
  const { plugins, cniVersion } = delegation.chain;
  const prevResult = isAtLeast(cniVersion, '0.4.0') ? delegation.result : undefined;
  const failed: JsonObject[] = [];
  let firstError: unknown;
  for (const plugin of plugins.toReversed()) {
    try {
      await run('DEL', delegation, plugin, prevResult, call);
    } catch (error) {
      firstError ??= error;
      failed.unshift(plugin);
    }
  }
  return failed.length === 0 ? undefined : { error: firstError, remains: only(delegation, failed) };
}

export async function checkChain(delegation: Delegation, call: PodCall): Promise<void> {
  const { plugins, cniVersion, disableCheck } = delegation.chain;
  if (disableCheck === true || !isAtLeast(cniVersion, VERB_SINCE.CHECK)) return;
  for (const plugin of plugins) await run('CHECK', delegation, plugin, delegation.result, call);
}

function only(delegation: Delegation, plugins: readonly JsonObject[]): Delegation {
  return { ...delegation, chain: { ...delegation.chain, plugins } };
}

function run(
  verb: Verb,
  delegation: Delegation,
  plugin: JsonObject,
  prevResult: JsonObject | undefined,
  call: PodCall,
): Promise<string> {
  const variables = {
    CNI_COMMAND: verb,
    CNI_CONTAINERID: call.containerId,
    CNI_NETNS: call.netnsPath,
    CNI_IFNAME: delegation.ifname,
    CNI_ARGS: delegation.args,
  };
  return runDelegate(podInput(delegation, plugin, prevResult), variables, call);
}

function parseResult(output: string, plugin: JsonObject): JsonObject {
  try {
    const result = parseTypedJson(output);
    if (isJsonObject(result)) return result;
    throw new Error('it is not a JSON object');
  } catch (cause) {
    throw new Error(`read the result of ${String(plugin.type)} ADD`, { cause });
  }
}
