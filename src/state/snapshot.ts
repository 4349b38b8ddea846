import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isAddress, familyOf, type Family } from '../model/net/address';
import type { AttachmentAccess } from '../model/npwg/attachment-access';
import { isAttachmentName, type AttachmentName } from '../model/npwg/attachment-name';
import { isJsonObject, isListOf, isString, type JsonObject } from '../model/typed-json';
import { type DataplaneName, isDataplaneName } from '../proxy/dataplane';
import {
  endpointDigits,
  type ServiceAddress,
  type OutsideAddress,
  type PortNumber,
  PROTOCOL_NUMBER,
  type ProxiedService,
} from '../proxy/services/service';
import { readVersioned, UnusableFile } from './files';
import type { StateLayout } from './layout';

/** Kubernetes' limit. */
const MAX_AFFINITY_SECONDS = 86_400;

/** What holds for the whole node. It is written last, so its presence means that the rest is there. */
export interface NodeSnapshot {
  readonly backend: DataplaneName;
  /** ISO time at which the agent last knew the snapshot to be current. */
  readonly currentAt: string;
  readonly dmzNamespaces: readonly string[];
}

export interface AttachmentSnapshot extends AttachmentAccess {
  /** The network that it is on: its own name, or its PodNetwork's key. */
  readonly network: string;
  /** The network has a file even without Services, so one that is absent was lost. */
  readonly hasNetworkFile?: boolean;
  /** `spec.config`. Empty: the config is a file on the node. */
  readonly config: string;
  readonly resourceName?: string;
}

export interface NetworkSnapshot {
  readonly services: readonly StoredService[];
}

/** The format's name for `vips` is `fronts`. */
type StoredService = Omit<ProxiedService, 'vips'> & { readonly fronts: ProxiedService['vips'] };

export function networkSnapshotOf(services: readonly ProxiedService[]): NetworkSnapshot {
  return { services: services.map(({ vips, ...rest }) => ({ ...rest, fronts: vips })) };
}

/** What planning a sandbox needs to know of the cluster: from files in the plugin, from memory in the agent. */
export interface ClusterView {
  networkOf(attachment: AttachmentName): string;
  servicesOn(network: string): readonly ProxiedService[];
  isDmz(namespace: string): boolean;
}

/** Reads the snapshot that the agent keeps. A file that is newer or damaged throws `UnusableFile`. */
export class Snapshot implements ClusterView {
  #node: NodeSnapshot | undefined;
  /** The networks that must have a file, by the attachments read so far. */
  readonly #withFile = new Set<string>();

  constructor(private readonly layout: StateLayout) {}

  /** Absent until an agent has run on this node. */
  get node(): NodeSnapshot | undefined {
    return (this.#node ??= readVersioned(nodePath(this.layout), isNode));
  }

  attachment(name: AttachmentName): AttachmentSnapshot | undefined {
    const attachment = readVersioned(attachmentPath(this.layout, name), isAttachment);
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
    const path = networkPath(this.layout, network);
    const content = readVersioned(path, isNetwork);
    if (!content && this.#withFile.has(network)) throw new UnusableFile(path, 'damaged', 'it is missing');
    return (content?.services ?? []).map(({ namespace, name, visibility, fronts, outside }) => ({
      namespace,
      name,
      visibility,
      vips: fronts,
      outside,
    }));
  }

  isDmz(namespace: string): boolean {
    return this.node?.dmzNamespaces.includes(namespace) ?? false;
  }
}

export function nodePath(layout: StateLayout): string {
  return join(layout.snapshot, 'node.json');
}

export function attachmentPath(layout: StateLayout, name: AttachmentName): string {
  return join(layout.snapshot, 'attachments', fileName(name));
}

export function networkPath(layout: StateLayout, network: string): string {
  return join(layout.snapshot, 'networks', fileName(network));
}

// An object's name may be longer than a file's, so a long one continues in a directory.
function fileName(key: string): string {
  return `${encodeURIComponent(key)
    .replaceAll('%2F', '_')
    .replace(/.{200}(?=.)/g, '$&+/+')}.json`;
}

function isNode(value: unknown): value is NodeSnapshot {
  return (
    isJsonObject(value) &&
    isDataplaneName(value.backend) &&
    isString(value.currentAt) &&
    isListOf(value.dmzNamespaces, isString)
  );
}

function isAttachment(value: unknown): value is AttachmentSnapshot {
  return (
    isJsonObject(value) &&
    isString(value.network) &&
    isString(value.config) &&
    isString(value.resourceName ?? '') &&
    isListOf(value.allowedNamespaces ?? [], isString) &&
    isListOf(value.balancers ?? [], isString)
  );
}

function isNetwork(value: unknown): value is NetworkSnapshot {
  return isJsonObject(value) && isListOf(value.services, isService);
}

function isService(value: unknown): value is StoredService {
  return (
    isJsonObject(value) &&
    isString(value.namespace) &&
    isString(value.name) &&
    (value.visibility === undefined || value.visibility === 'namespace' || value.visibility === 'dmz') &&
    isListOf(value.fronts, isVip) &&
    isListOf(value.outside ?? [], isOutside)
  );
}

function isOutside(value: unknown): value is OutsideAddress {
  return isJsonObject(value) && isAddress(value.address) && isListOf(value.ports, isPortNumber);
}

function isVip(value: unknown): value is ServiceAddress {
  if (!isJsonObject(value) || !isAddress(value.address) || !Array.isArray(value.ports)) return false;
  const family = familyOf(value.address);
  return value.ports.every((port) => isPort(port, family));
}

function isPortNumber(value: unknown): value is JsonObject & PortNumber {
  return (
    isJsonObject(value) &&
    isString(value.protocol) &&
    Object.hasOwn(PROTOCOL_NUMBER, value.protocol) &&
    typeof value.port === 'number' &&
    value.port === (value.port & 0xffff)
  );
}

function isPort(value: unknown, family: Family): boolean {
  return (
    isPortNumber(value) &&
    isAffinity(value.affinitySeconds ?? 0) &&
    isEndpoints(value.backends, family) &&
    isEndpoints(value.draining ?? '', family)
  );
}

function isAffinity(seconds: unknown): boolean {
  return (
    typeof seconds === 'number' &&
    Number.isInteger(seconds) &&
    seconds >= 0 &&
    seconds <= MAX_AFFINITY_SECONDS
  );
}

function isEndpoints(value: unknown, family: Family): boolean {
  return isString(value) && value.length % endpointDigits(family) === 0 && /^[0-9a-f]*$/.test(value);
}
