import { join } from 'node:path';
import type { ContainerId } from '../model/container-id';

/** Where things are in a node's state directory. */
export class StateLayout {
  constructor(readonly root: string) {}

  get agentSocket(): string {
    return join(this.root, 'agent.sock');
  }

  get agentLock(): string {
    return join(this.root, 'agent.lock');
  }

  /** Says where the agent installed the plugin. */
  get installRecord(): string {
    return join(this.root, 'installed.json');
  }

  get snapshot(): string {
    return join(this.root, 'snapshot');
  }

  get records(): string {
    return join(this.root, 'records');
  }

  /** What Byway's IPAM has given to this node's pods. */
  get addresses(): string {
    return join(this.root, 'addresses');
  }

  /** The addresses that were last freed anywhere in the cluster. */
  get freedAddresses(): string {
    return join(this.root, 'freed-addresses.json');
  }

  /** Damaged records are moved here. */
  get damaged(): string {
    return join(this.root, 'damaged');
  }

  /** Held while delegates collect garbage by a list that a new pod wouldn't be on. */
  get gcLock(): string {
    return join(this.root, 'gc.lock');
  }

  get locks(): string {
    return join(this.root, 'locks');
  }

  lock(containerId: ContainerId): string {
    return join(this.locks, containerId);
  }
}

/** An object's name may be longer than a file's, so a long one continues in a directory. */
export function snapshotPath(layout: StateLayout, directory: string, key: string): string {
  const name = encodeURIComponent(key)
    .replaceAll('%2F', '_')
    .replace(/.{200}(?=.)/g, '$&+/+');
  return join(layout.snapshot, directory, `${name}.json`);
}
