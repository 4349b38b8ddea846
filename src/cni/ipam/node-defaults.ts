import { readFileSync } from 'node:fs';
import { unlessAbsent } from '../../linux/optional-files';
import { field, type JsonObject, objectInJson, stringField } from '../../model/typed-json';

const DEFAULT_FILES = [
  '/etc/kubernetes/cni/net.d/whereabouts.d/whereabouts.conf',
  '/etc/cni/net.d/whereabouts.d/whereabouts.conf',
];
const ADDRESS_KEYS = [
  'range',
  'range_start',
  'range_end',
  'exclude',
  'ipRanges',
  'gateway',
  'routes',
  'dns',
  'addresses',
  'network_name',
];

/**
 * whereabouts fills in an attachment's missing keys from a file on the node. The controller can't read that, and to
 * pass over its `exclude` would give out what it keeps.
 */
export function refuseNodeDefaults(ipam: JsonObject): void {
  const own = stringField(ipam, 'configuration_path');
  for (const path of [...(own ? [own] : []), ...DEFAULT_FILES]) {
    const text = unlessAbsent(() => readFileSync(path, 'utf8'));
    if (text === undefined) continue;
    const defaults = objectInJson(text) ?? {};
    const key = ADDRESS_KEYS.find(
      (each) => field(defaults, each) !== undefined && field(ipam, each) === undefined,
    );
    if (key === undefined) return;
    throw new Error(
      `whereabouts' ${path} sets "${key}", and Byway takes keys from the attachment alone. Copy the key there, or set it there to an empty value`,
    );
  }
}
