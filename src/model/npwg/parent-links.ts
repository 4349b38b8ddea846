import { field, isJsonObject, objectsIn, parseTypedJson } from '../typed-json';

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

function mastersOf(config: string, types: readonly string[]): string[] {
  try {
    const parsed = parseTypedJson(config);
    if (!isJsonObject(parsed)) return [];
    return [parsed, ...objectsIn(field(parsed, 'plugins'))].flatMap((plugin) => {
      const [type, master] = [field(plugin, 'type'), field(plugin, 'master')];
      const isOnNode = types.some((each) => each === type) && field(plugin, 'linkInContainer') !== true;
      return isOnNode && typeof master === 'string' && master !== '' ? master : [];
    });
  } catch {
    return [];
  }
}
