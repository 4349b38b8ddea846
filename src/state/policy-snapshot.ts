import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { PodReference } from '../model/sandbox-record';
import { type PeerGroup, PeerIndex, type PeerQuery } from '../proxy/policy/peers';
import type { NamespacePolicies, PodLabels, PolicySupport, PolicyView } from '../proxy/policy/view';
import { readVersioned, UnusableFile } from './files';
import { snapshotPath, type StateLayout } from './layout';
import { isNamespacePolicies, isPeersSnapshot, isPodSnapshot } from './policy-format';
import type { NodeSnapshot } from './snapshot-format';

/** The snapshot's part for policies. A pod that nothing selects has it read one file at most. */
export class PolicySnapshot implements PolicyView {
  readonly #namespaces = new Map<string, NamespacePolicies>();
  #peers: PeerIndex | undefined;

  constructor(
    private readonly layout: StateLayout,
    private readonly node: () => NodeSnapshot | undefined,
  ) {}

  get support(): PolicySupport {
    // Without the node's file it isn't known that the kernel can't, so it is tried.
    return this.node()?.policySupport ?? 'pods';
  }

  policiesIn(namespace: string): NamespacePolicies | undefined {
    const path = policiesPath(this.layout, namespace);
    const content = this.#namespaces.get(namespace) ?? readVersioned(path, isNamespacePolicies);
    if (content) this.#namespaces.set(namespace, content);
    else if (this.node()?.policyNamespaces?.includes(namespace))
      throw new UnusableFile(path, 'damaged', 'it is missing');
    return content;
  }

  labelsOf(pod: PodReference): PodLabels | undefined {
    const content = readVersioned(podPath(this.layout, `${pod.namespace}/${pod.name}`), isPodSnapshot);
    return content?.uid === (pod.uid ?? content?.uid) ? content : undefined;
  }

  peersOf(query: PeerQuery): PeerGroup {
    return (this.#peers ??= this.#readPeers()).get(query);
  }

  #readPeers(): PeerIndex {
    const [index, directory] = [new PeerIndex(), join(this.layout.snapshot, 'peers')];
    for (const file of existsSync(directory) ? readdirSync(directory) : [])
      if (file.endsWith('.json'))
        index.set(file, readVersioned(join(directory, file), isPeersSnapshot)?.entries ?? []);
    return index;
  }
}

export function policiesPath(layout: StateLayout, namespace: string): string {
  return snapshotPath(layout, 'policies', namespace);
}

/** By the pod's `namespace/name`. */
export function podPath(layout: StateLayout, key: string): string {
  return snapshotPath(layout, 'pods', key);
}

export function peersPath(layout: StateLayout, slice: string): string {
  return snapshotPath(layout, 'peers', slice);
}
