/** Finding a running pod's namespace from sources that the pod's owner can't write. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isByway } from '../../../install/cni-file';
import { type CachedAdd, parseCachedAdd, RUNTIME_CACHE } from '../../../install/libcni-cache';
import { Netns } from '../../../linux/netns';
import type { NetnsIdentity } from '../../../model/sandbox-record';
import { namesIn } from '../../../linux/optional-files';
import { listAddresses } from '../../../linux/rtnetlink/links';
import { hasCode } from '../../../model/errors';
import { multusKindOfPlugin } from '../../../model/npwg/multus';
import { objectInJson, objectsIn } from '../../../model/typed-json';
import { type ContainerId, isContainerId } from '../../../model/container-id';
import type { LocalPod } from '../../view/local-pod';

const NAMED_NAMESPACES = '/run/netns';

export interface FoundNetns {
  /** As the host spells it. */
  readonly netns: NetnsIdentity & { readonly path: string };
  /** Known only from the runtime's cache. */
  readonly containerId?: ContainerId;
  /** The runtime's cache shows that it was made by a conflist in which Byway attaches nothing. */
  readonly attachedByOther?: boolean;
  /** The runtime's ADD, if that ran neither Byway nor Multus. */
  readonly primaryAdd?: CachedAdd;
}

export type NetnsSearch =
  ({ readonly kind: 'found' } & FoundNetns) | { readonly kind: 'absent' | 'ambiguous' };

/** Gives `undefined` if the namespace has gone. `root` is where the host's root is mounted. */
export async function withNamespaceAt<T>(
  { netns: identity }: FoundNetns,
  root: string,
  use: (netns: Netns) => T,
): Promise<T | undefined> {
  const netns = Netns.reopen(join(root, identity.path), identity);
  try {
    return netns && use(netns);
  } finally {
    await netns?.close();
  }
}

export class NetnsLocator {
  /** By file name. An entry is written once, and reading all of them for each pod would take seconds. */
  #entries = new Map<string, CacheEntry | undefined>();

  /** `root` is where the host's root is mounted. */
  constructor(private readonly root: string) {}

  async locate(pod: LocalPod): Promise<NetnsSearch> {
    // An entry can outlive its sandbox, and its path can then be another's. So the address is checked too.
    let places = await holdersOf(
      pod,
      this.#entriesOf(pod.runtimeUid).flatMap(({ candidates }) => candidates),
      this.root,
    );
    if (places.length === 0) places = await holdersOf(pod, allNamespaces(this.root), this.root);
    const [place] = places;
    // A pod with NET_ADMIN can give itself another's address, and so make two.
    return place && places.length === 1
      ? { kind: 'found', ...place }
      : { kind: place ? 'ambiguous' : 'absent' };
  }

  /** The networks annotation with which the runtime had Byway attach the pod's networks, if its cache shows that. */
  networksAttachedTo({ runtimeUid, namespace, name }: LocalPod): string | undefined {
    return this.#entriesOf(runtimeUid).find((entry) => entry.pod === `${namespace}/${name}` && entry.networks)
      ?.networks;
  }

  #entriesOf(uid: string): CacheEntry[] {
    const directory = join(this.root, RUNTIME_CACHE);
    this.#entries = new Map(
      namesIn(directory).map((name) => [
        name,
        this.#entries.get(name) ?? readCacheEntry(join(directory, name)),
      ]),
    );
    return [...this.#entries.values()].flatMap((entry) => (entry?.uid === uid ? entry : []));
  }
}

interface CacheEntry {
  readonly uid: string | undefined;
  /** `namespace/name`. */
  readonly pod: string;
  /** The pod's networks annotation at that ADD. Absent unless it was Byway's to attach. */
  readonly networks: string | undefined;
  readonly candidates: readonly NetnsCandidate[];
}

interface NetnsCandidate extends Omit<FoundNetns, 'netns'> {
  readonly path: string;
}

async function holdersOf(
  { addresses }: LocalPod,
  candidates: readonly NetnsCandidate[],
  root: string,
): Promise<FoundNetns[]> {
  const seen = new Set<number>();
  const places: FoundNetns[] = [];
  for (const { path, ...known } of candidates) {
    const netns = orNothing(() => Netns.open(join(root, path)));
    try {
      if (netns === undefined || netns.isOwn || seen.has(netns.inode)) continue;
      seen.add(netns.inode);
      if (listAddresses(netns).some(({ address }) => address === addresses[0])) {
        places.push({ netns: { path, ...netns.identity() }, ...known });
      }
    } finally {
      await netns?.close();
    }
  }
  return places;
}

function readCacheEntry(file: string): CacheEntry | undefined {
  const add = parseCachedAdd(orNothing(() => readFileSync(file, 'utf8')) ?? '');
  if (add === undefined) return undefined;
  const { containerId, config, args, netns = '', sandboxes } = add;
  if (!isContainerId(containerId)) return undefined;
  const plugins = objectsIn(objectInJson(config)?.plugins);
  const attaches = plugins.some((plugin) => isByway(plugin) && plugin.attach !== false);
  const attachedByOther = plugins.length > 0 && !attaches;
  const isPrimaryAlone =
    attachedByOther && !plugins.some((plugin) => isByway(plugin) || multusKindOfPlugin(plugin.type));
  const primaryAdd = isPrimaryAlone ? add : undefined;
  const candidates = [netns, ...sandboxes]
    .filter((path) => path.startsWith('/'))
    // /var/run is an absolute link, which under another root would lead back into our own.
    .map((path) => ({
      path: path.replace(/^\/var\/run\//, '/run/'),
      containerId,
      attachedByOther,
      primaryAdd,
    }));
  return {
    uid: args.get('K8S_POD_UID'),
    pod: ['NAMESPACE', 'NAME'].map((key) => args.get(`K8S_POD_${key}`)).join('/'),
    networks: attaches ? add.networks : undefined,
    candidates,
  };
}

/** Named ones first: their paths last as long as the sandbox, and a process's may not. */
function allNamespaces(root: string): NetnsCandidate[] {
  const processes = namesIn(join(root, 'proc')).filter((name) => /^\d+$/.test(name));
  return [
    ...namesIn(join(root, NAMED_NAMESPACES)).map((name) => join(NAMED_NAMESPACES, name)),
    ...processes.sort((a, b) => Number(a) - Number(b)).map((pid) => `/proc/${pid}/ns/net`),
  ].map((path) => ({ path }));
}

/** Files and processes come and go while we look, and some are closed even to root. */
function orNothing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'EISDIR', 'EACCES', 'EPERM')) return undefined;
    throw error;
  }
}
