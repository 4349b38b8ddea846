/**
 * Multus takes the first conflist but its own for the primary's when it starts. If that was Byway's, thick Multus
 * reads it for every pod, so it can't go, and sorts after it, so it is never called. Thin Multus holds a copy, and
 * both attach every network. Pure.
 */
import { basename, dirname, join } from 'node:path';
import { multusKindOfPlugin } from '../model/npwg/multus';
import { type JsonObject, objectsIn } from '../model/typed-json';
import { GENERATED_BY_MULTUS, type Multus } from './cni-configs';
import { isByway, pluginsOf, type CniFile } from './cni-file';

/**
 * Multus's config as Multus would have written it without Byway's file. Multus leaves it so until its next start.
 * Gives `undefined` if a person put Byway there.
 */
export function unwrappedConfig({ file, wraps }: Multus, primary: CniFile): JsonObject | undefined {
  const hasByway = (config: unknown): boolean => pluginsOf(config).some(isByway);
  if (!basename(file.path).startsWith(GENERATED_BY_MULTUS) || hasByway(primary.config)) return undefined;
  const entry = file.plugins.find(({ type }) => multusKindOfPlugin(type));
  if (entry === undefined) return undefined;
  const [first, ...others] = objectsIn(entry.delegates);
  if (wraps === 'copy' && (first?.name !== primary.config.name || others.some(hasByway))) return undefined;
  const corrected =
    wraps === 'file'
      ? // The directory as Multus's pod sees it.
        { ...entry, clusterNetwork: join(dirname(String(entry.clusterNetwork)), basename(primary.path)) }
      : { ...entry, delegates: [primary.config, ...others] };
  if (entry === file.config) return corrected;
  return { ...file.config, plugins: file.plugins.map((each) => (each === entry ? corrected : each)) };
}
