/** Finding a running pod's namespace from sources that the pod's owner can't write. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Netns, type NetnsIdentity } from '../../linux/netns';
import { listAddresses } from '../../linux/rtnetlink/links';
import { hasCode } from '../../model/errors';
import { isListOf, isObject } from '../../state/files';
import { type ContainerId, isContainerId } from '../../state/layout';
import type { LocalPod } from '../pods';

const RESULT_CACHE = '/var/lib/cni/results';
const NAMED_NAMESPACES = '/run/netns';

export interface Place {
  /** As the host spells it. */
  readonly netns: NetnsIdentity & { readonly path: string };
  /** Known only from the runtime's cache. */
  readonly containerId?: ContainerId;
}

export type Location = ({ readonly kind: 'found' } & Place) | { readonly kind: 'absent' | 'ambiguous' };

export class Locator {
  /** By file name. An entry is written once, and reading all of them for each pod would take seconds. */
  #entries = new Map<string, CacheEntry | undefined>();

  /** `root` is where the host's root is mounted. */
  constructor(private readonly root: string) {}

  async locate(pod: LocalPod): Promise<Location> {
    // An entry can outlive its sandbox, and its path can then be another's. So the address is checked too.
    let places = await holdersOf(pod, this.#cachedSandboxes(pod.runtimeUid), this.root);
    if (places.length === 0) places = await holdersOf(pod, allNamespaces(this.root), this.root);
    const [place] = places;
    // A pod with NET_ADMIN can give itself another's address, and so make two.
    return place && places.length === 1
      ? { kind: 'found', ...place }
      : { kind: place ? 'ambiguous' : 'absent' };
  }

  #cachedSandboxes(uid: string): Lead[] {
    const directory = join(this.root, RESULT_CACHE);
    this.#entries = new Map(
      namesIn(directory).map((name) => [
        name,
        this.#entries.get(name) ?? readCacheEntry(join(directory, name)),
      ]),
    );
    return [...this.#entries.values()].flatMap((entry) => (entry?.uid === uid ? entry.leads : []));
  }
}

interface CacheEntry {
  readonly uid: unknown;
  readonly leads: readonly Lead[];
}

interface Lead {
  readonly path: string;
  readonly containerId?: ContainerId;
}

async function holdersOf({ addresses }: LocalPod, leads: readonly Lead[], root: string): Promise<Place[]> {
  const seen = new Set<number>();
  const places: Place[] = [];
  for (const { path, containerId } of leads) {
    const netns = orNothing(() => Netns.open(join(root, path)));
    try {
      if (netns === undefined || netns.isOwn || seen.has(netns.inode)) continue;
      seen.add(netns.inode);
      if (listAddresses(netns).some(({ address }) => address === addresses[0])) {
        places.push({ netns: { path, ...netns.identity() }, containerId });
      }
    } finally {
      await netns?.close();
    }
  }
  return places;
}

/** libcni keeps each ADD's arguments and result until the DEL. */
function readCacheEntry(file: string): CacheEntry | undefined {
  const entry = orNothing(() => JSON.parse(readFileSync(file, 'utf8')) as unknown);
  if (!isObject(entry) || !isContainerId(entry.containerId) || !isListOf(entry.cniArgs, Array.isArray))
    return undefined;
  const { containerId, netns, result } = entry;
  const interfaces: unknown[] = isObject(result) && Array.isArray(result.interfaces) ? result.interfaces : [];
  const leads = [netns, ...interfaces.map((link) => isObject(link) && link.sandbox)]
    .filter((path): path is string => typeof path === 'string' && path.startsWith('/'))
    // /var/run is an absolute link, which under another root would lead back into our own.
    .map((path) => ({ path: path.replace(/^\/var\/run\//, '/run/'), containerId }));
  return { uid: entry.cniArgs.find(([key]) => key === 'K8S_POD_UID')?.[1], leads };
}

/** Named ones first: their paths last as long as the sandbox, and a process's may not. */
function allNamespaces(root: string): Lead[] {
  const processes = namesIn(join(root, 'proc')).filter((name) => /^\d+$/.test(name));
  return [
    ...namesIn(join(root, NAMED_NAMESPACES)).map((name) => join(NAMED_NAMESPACES, name)),
    ...processes.sort((a, b) => Number(a) - Number(b)).map((pid) => `/proc/${pid}/ns/net`),
  ].map((path) => ({ path }));
}

function namesIn(directory: string): string[] {
  return orNothing(() => readdirSync(directory)) ?? [];
}

/** Files and processes come and go while we look, and the runtime writes its cache in place. */
function orNothing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (error instanceof SyntaxError || hasCode(error, 'ENOENT', 'EISDIR', 'EACCES', 'EPERM'))
      return undefined;
    throw error;
  }
}
