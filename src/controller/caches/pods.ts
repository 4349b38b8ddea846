import type { Pod } from '../../kube/objects';
import {
  type Address,
  type Family,
  formatAddress,
  ofFamily,
  parseAddresses,
  parsePrefixes,
  prefixContains,
} from '../../model/address';
import type { AttachmentName } from '../../model/attachment-name';
import { Annotation } from '../../model/names';
import { parseNetworkStatus, type NetworkStatusEntry } from '../../model/network-status';
import type { Labels } from '../../model/selector';

/** One secondary interface, with its first usable address of each family as text. */
export type PodLink = { readonly attachment: AttachmentName } & Partial<Readonly<Record<Family, string>>>;

export interface CachedPod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly createdAt: string;
  readonly labels: Labels;
  readonly nodeName?: string;
  readonly hostname?: string;
  readonly subdomain?: string;
  readonly ready: boolean;
  readonly terminating: boolean;
  readonly namedPorts: readonly { readonly name: string; readonly protocol: string; readonly port: number }[];
  readonly links: readonly PodLink[];
  /** Why `network-status` can't be read, if it can't. */
  readonly garbled?: string;
}

export const UNFINISHED_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

/** Unspecified, loopback, link-local and multicast: one such address has the API server refuse a whole slice. */
const UNUSABLE = parsePrefixes([
  '0.0.0.0',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '224.0.0.0/4',
  '::',
  '::1',
  'fe80::/10',
  'ff00::/8',
]);

/** Keeps nothing of a pod without a sandbox, whose `network-status` can only be a copy of another's. */
export function trimPod({ metadata, spec, status }: Pod): CachedPod | undefined {
  const primary = parseAddresses(status?.podIPs?.map(({ ip }) => ip));
  if (!spec || primary.length === 0) return undefined;
  const text = spec.hostNetwork ? undefined : metadata.annotations?.[Annotation.NetworkStatus];
  const networks = parseNetworkStatus(text, metadata.namespace, primary);
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    createdAt: metadata.creationTimestamp ?? '',
    labels: metadata.labels ?? {},
    nodeName: spec.nodeName,
    hostname: spec.hostname,
    subdomain: spec.subdomain,
    ready: status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false,
    terminating: metadata.deletionTimestamp !== undefined,
    namedPorts: namedPortsOf(spec),
    links: networks.kind === 'current' ? networks.entries.flatMap(linksOf) : [],
    garbled: networks.kind === 'garbled' ? networks.problem : undefined,
  };
}

function namedPortsOf({
  containers,
  initContainers = [],
}: NonNullable<Pod['spec']>): CachedPod['namedPorts'] {
  return [...containers, ...initContainers.filter((container) => container.restartPolicy === 'Always')]
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ name, protocol = 'TCP', containerPort: port }) => (name ? [{ name, protocol, port }] : []));
}

function linksOf({ attachment, addresses }: NetworkStatusEntry): PodLink[] {
  const first = (family: Family): string | undefined => {
    const address = ofFamily(addresses.filter(isUsable), family);
    return address && formatAddress(address);
  };
  return attachment ? [{ attachment, IPv4: first('IPv4'), IPv6: first('IPv6') }] : [];
}

export function isUsable(address: Address): boolean {
  return !UNUSABLE.some((prefix) => prefixContains(prefix, address));
}
