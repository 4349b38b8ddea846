import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type AttachmentName, isAttachmentName } from '../model/npwg/attachment-name';
import type { PodReference } from '../model/sandbox-record';
import type { GatewayConfig } from '../proxy/gateway/config';
import type { ReturnGateway } from '../proxy/gateway/return-paths';
import type { NodeView } from '../proxy/node-view';
import type { ProxiedService } from '../proxy/services/service';
import { readVersioned, UnusableFile } from './files';
import { gatewayConfigIn, isGatewaySnapshot } from './gateway-format';
import { snapshotPath, type StateLayout } from './layout';
import { PolicySnapshot } from './policy-snapshot';
import {
  type AttachmentSnapshot,
  isAttachmentSnapshot,
  isNetworkSnapshot,
  isNodeSnapshot,
  type NodeSnapshot,
  servicesIn,
} from './snapshot-format';

/** The node's view, from the files that the agent keeps. A file that is newer or damaged throws `UnusableFile`. */
export class Snapshot implements NodeView {
  #node: NodeSnapshot | undefined;
  /** The networks that must have a file, by the attachments read so far. */
  readonly #withFile = new Set<string>();
  readonly #services = new Map<string, readonly ProxiedService[]>();
  readonly policy: PolicySnapshot;

  constructor(private readonly layout: StateLayout) {
    this.policy = new PolicySnapshot(layout, () => this.node);
  }

  /** Absent until an agent has run on this node. */
  get node(): NodeSnapshot | undefined {
    return (this.#node ??= readVersioned(nodePath(this.layout), isNodeSnapshot));
  }

  attachment(name: AttachmentName): AttachmentSnapshot | undefined {
    const attachment = readVersioned(attachmentPath(this.layout, name), isAttachmentSnapshot);
    if (attachment?.hasNetworkFile) this.#withFile.add(attachment.network);
    return attachment;
  }

  /** Whether the file is missing of a network that `attachment` has named. */
  hasLost(network: string): boolean {
    return this.#withFile.has(network) && !existsSync(networkPath(this.layout, network));
  }

  attachmentNames(): AttachmentName[] {
    const directory = join(this.layout.snapshot, 'attachments');
    const files = existsSync(directory) ? readdirSync(directory, { recursive: true, encoding: 'utf8' }) : [];
    return files
      .filter((file) => file.endsWith('.json'))
      .map((file) => file.slice(0, -'.json'.length).replaceAll('+/+', '').replace('_', '/'))
      .filter(isAttachmentName)
      .sort();
  }

  networkOf(attachment: AttachmentName): string {
    return this.attachment(attachment)?.network ?? attachment;
  }

  servicesOn(network: string): readonly ProxiedService[] {
    const known = this.#services.get(network);
    if (known) return known;
    const path = networkPath(this.layout, network);
    const content = readVersioned(path, isNetworkSnapshot);
    if (!content && this.#withFile.has(network)) throw new UnusableFile(path, 'damaged', 'it is missing');
    const services = content ? servicesIn(content) : [];
    this.#services.set(network, services);
    return services;
  }

  returnGatewaysOf(namespace: string): readonly ReturnGateway[] {
    return this.node?.returnGateways?.filter(({ namespaces }) => namespaces.includes(namespace)) ?? [];
  }

  gatewayConfigOf({ name, uid }: PodReference): GatewayConfig | undefined {
    const content = readVersioned(gatewayPath(this.layout, name), isGatewaySnapshot);
    return content && content.uid === (uid ?? content.uid) ? gatewayConfigIn(content) : undefined;
  }

  isDmz(namespace: string): boolean {
    return this.node?.dmzNamespaces.includes(namespace) ?? false;
  }
}

export function nodePath(layout: StateLayout): string {
  return join(layout.snapshot, 'node.json');
}

export function attachmentPath(layout: StateLayout, name: AttachmentName): string {
  return snapshotPath(layout, 'attachments', name);
}

export function networkPath(layout: StateLayout, network: string): string {
  return snapshotPath(layout, 'networks', network);
}

export function gatewayPath(layout: StateLayout, podName: string): string {
  return snapshotPath(layout, 'gateways', podName);
}
