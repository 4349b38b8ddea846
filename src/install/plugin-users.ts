/** What would still call the plugin, and fail if its binary were gone. */
import { statSync } from 'node:fs';
import { uptime } from 'node:os';
import { GATEWAY_NAMESPACE } from '../model/api/names';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { usesBywayIpam } from '../model/npwg/ipam';
import { selectPolicies } from '../proxy/policy/selection';
import { presenceOf } from '../sandbox/netns-presence';
import { listAddressKeys, readAddressRecord } from '../state/address-records';
import { UnusableFile } from '../state/files';
import type { StateLayout } from '../state/layout';
import type { StoredRecord } from '../state/record-format';
import type { Snapshot } from '../state/snapshot';
import { isByway, needsBinary } from './cni-file';
import { type CachedAdd, MULTUS_CACHE, readCachedAdd, RUNTIME_CACHE } from './libcni-cache';
import { existsOnHost, listOnHost, onHost } from './paths';
import { withoutCopiedByway } from './cilium';
import type { CniConfigs } from './cni-configs';

const CRIO_SOCKET = '/run/crio/crio.sock';

/** Configs that call Byway. Not a copy that Cilium made of Byway's: `planRemoval` has the cure for that. */
export function configsToEdit(cniConfigs: CniConfigs): string[] {
  const { files, multus } = cniConfigs;
  const copy = !multus && cniConfigs.own && withoutCopiedByway(cniConfigs) && cniConfigs.primary;
  const naming = [...files, ...(multus?.auxiliaryFiles ?? [])].filter(
    ({ config, plugins }) => plugins.some(isByway) || usesBywayIpam(JSON.stringify(config)),
  );
  return [...naming, ...(multus?.wraps ? [multus.file] : [])]
    .filter((file) => file !== copy)
    .map(({ path }) => path);
}

/** As the agent last saw them. They matter only under Multus: elsewhere nothing runs an attachment once Byway has gone. */
export function attachmentsNamingByway({ multus }: CniConfigs, snapshot: Snapshot): AttachmentName[] {
  if (multus === undefined) return [];
  return snapshot.attachmentNames().filter((name) => {
    try {
      return needsBinary(snapshot.attachment(name)?.config);
    } catch (error) {
      if (error instanceof UnusableFile) return true; // It may have the entry.
      throw error;
    }
  });
}

/** Whether Byway gives this pod nothing: Multus attached it, and when last seen it had no Service and no filter. */
export function isUnused(record: StoredRecord, snapshot: Snapshot): boolean {
  const { origin, links, delegatesLost, pod } = record;
  const isFromMultus = (origin === 'observed' || origin === 'adopted') && !delegatesLost;
  if (!isFromMultus || links === undefined || pod?.namespace === GATEWAY_NAMESPACE) return false;
  try {
    return (
      snapshot.node !== undefined &&
      !isFiltered(record, snapshot) &&
      links.every(({ attachment }) => snapshot.servicesOn(snapshot.networkOf(attachment)).length === 0)
    );
  } catch (error) {
    if (error instanceof UnusableFile) return false;
    throw error;
  }
}

/** By a policy or a Service's visibility, on any link that the record has had. So the kernel needn't be read. */
function isFiltered(record: StoredRecord, snapshot: Snapshot): boolean {
  const { pod, links = [], observedLinks = [] } = record;
  const records = [{ ...record, links: [...links, ...observedLinks] }];
  return (
    pod !== undefined && selectPolicies(pod, records, { links: [], addresses: [] }, snapshot) !== undefined
  );
}

/**
 * Live pods whose DEL will run the conflist of their ADD, also if they have no record of ours. CRI-O and
 * Multus do that; containerd takes the conflist as it is by then.
 */
export function podsCachingByway(hostRoot: string): string[] {
  const caches = [MULTUS_CACHE, ...(existsOnHost(hostRoot, CRIO_SOCKET) ? [RUNTIME_CACHE] : [])];
  return caches
    .flatMap((directory) => listOnHost(hostRoot, directory))
    .flatMap((path) => {
      const file = onHost(hostRoot, path);
      const add = isOfThisBoot(file) ? readCachedAdd(file) : undefined;
      if (add === undefined || (add.netns !== undefined && !existsOnHost(hostRoot, add.netns))) return [];
      return needsBinary(add.config) ? podOf(add) : [];
    });
}

/** Pods whose sandbox got an address from Byway's IPAM, and whose DEL is still to come. */
export async function podsWithAddresses(layout: StateLayout, hostRoot: string): Promise<string[]> {
  const pods: string[] = [];
  for (const key of listAddressKeys(layout)) {
    try {
      const { pod, sandbox } = readAddressRecord(layout, key) ?? {};
      if (sandbox && !sandbox.deleted && (await presenceOf(sandbox, hostRoot)) !== 'gone')
        pods.push(pod ? `${pod.namespace}/${pod.name}` : sandbox.containerId);
    } catch (error) {
      if (!(error instanceof UnusableFile)) throw error;
      pods.push(`${key}, whose addresses a newer release recorded,`);
    }
  }
  return pods;
}

function isOfThisBoot(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats?.isFile() === true && stats.mtimeMs > Date.now() - uptime() * 1000;
}

function podOf({ args, containerId }: CachedAdd): string {
  const [namespace, name] = [args.get('K8S_POD_NAMESPACE'), args.get('K8S_POD_NAME')];
  return namespace && name ? `${namespace}/${name}` : containerId;
}
