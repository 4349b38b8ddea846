import type { PluginChain } from '../model/npwg/attachment-config';
import { type JsonObject, objectField, withFields } from '../model/typed-json';
import type { Delegation } from '../state/record-format';

/** One plugin's config as a call that concerns no particular pod has it. */
export function networkInput(
  { name, cniVersion }: PluginChain,
  plugin: JsonObject,
  more: JsonObject,
): JsonObject {
  return withFields(plugin, { name, cniVersion, ...more });
}

/** One plugin's standard input: its config, with as much of the pod's request as it declares it can take. */
export function podInput(delegation: Delegation, plugin: JsonObject, prevResult?: JsonObject): JsonObject {
  const { chain, capabilityArgs, cniArgs, allocatedDevice } = delegation;
  const granted = Object.entries(capabilityArgs).filter(([capability]) => declares(plugin, capability));
  const args = objectField(plugin, 'args') ?? {};
  const runtimeConfig = objectField(plugin, 'runtimeConfig') ?? {};
  return networkInput(chain, plugin, {
    prevResult,
    ...(granted.length > 0 && { runtimeConfig: withFields(runtimeConfig, Object.fromEntries(granted)) }),
    ...(cniArgs && { args: withFields(args, { cni: withFields(objectField(args, 'cni') ?? {}, cniArgs) }) }),
    // sriov reads the first and host-device the second, and neither declares a capability for it.
    ...(allocatedDevice !== undefined && { deviceID: allocatedDevice, pciBusID: allocatedDevice }),
  });
}

export function declares(plugin: JsonObject, capability: string): boolean {
  return objectField(plugin, 'capabilities')?.[capability] === true;
}
