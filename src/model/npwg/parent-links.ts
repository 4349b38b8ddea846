import { field, type JsonObject } from '../typed-json';
import { pluginEntriesOf } from './attachment-config';

/** The plugins that put a pod's link on one of the node's, which `master` names. */
const PARENTED = ['macvlan', 'ipvlan', 'vlan', 'macvtap', 'ipoib'];

/** The node's links that an attachment's `spec.config` needs. None for a config that can't be read. */
export function parentLinksOf(config: string): string[] {
  return mastersOf(config, PARENTED);
}

/** The node's link on which the config puts pods directly, so that all configs that name it are one network. */
export function sharedLinkOf(config: string): string | undefined {
  return mastersOf(config, ['macvlan', 'ipvlan'])[0];
}

export function isIpvlan(config: string): boolean {
  return ipvlansOf(config).length > 0;
}

/** In this mode the node hands a pod its packets past the pod's own prerouting hook, where replies are translated. */
export function isIpvlanL3s(config: string): boolean {
  return ipvlansOf(config).some((plugin) => valueOf(plugin, 'mode') === 'l3s');
}

function ipvlansOf(config: string): JsonObject[] {
  return pluginEntriesOf(config).filter((plugin) => valueOf(plugin, 'type') === 'ipvlan');
}

function mastersOf(config: string, types: readonly string[]): string[] {
  return pluginEntriesOf(config).flatMap((plugin) => {
    const [type, master] = [valueOf(plugin, 'type'), valueOf(plugin, 'master')];
    const isOnNode = types.some((each) => each === type) && valueOf(plugin, 'linkInContainer') !== true;
    return isOnNode && typeof master === 'string' && master !== '' ? master : [];
  });
}

/** Nothing for a key with two values, which makes the config invalid. */
function valueOf(plugin: JsonObject, key: string): unknown {
  try {
    return field(plugin, key);
  } catch {
    return undefined;
  }
}
