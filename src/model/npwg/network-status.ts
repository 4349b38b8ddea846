import { familyOf, parseAddress, parsePrefix, type Address } from '../net/address';
import { PRIMARY } from '../net/interface-name';
import { stringsIn } from '../typed-json';
import { parseAttachmentName, type AttachmentName } from './attachment-name';

/** One entry of a pod's `network-status` annotation. */
export interface NetworkStatusEntry {
  /** Absent where the name is empty, or is that of the primary network's config. */
  readonly attachment?: AttachmentName;
  readonly interface?: string;
  readonly addresses: readonly Address[];
  /** Lower case, with colons. */
  readonly mac?: string;
  readonly isDefault: boolean;
  /** The next hops of its default routes. Absent if it names none. */
  readonly gateways?: readonly Address[];
}

export type NetworkStatus =
  | { readonly kind: 'current'; readonly entries: readonly NetworkStatusEntry[] }
  /** Not written yet, or left over from an earlier sandbox. */
  | { readonly kind: 'absent' | 'stale' }
  | { readonly kind: 'garbled'; readonly problem: string };

/**
 * Reads the annotation of a pod in `namespace` whose `status.podIPs` are `podAddresses`. Whoever may edit
 * the pod may have written it, so a part that makes no sense is skipped and nothing throws.
 */
export function parseNetworkStatus(
  text: string | undefined,
  namespace: string,
  podAddresses: readonly Address[],
): NetworkStatus {
  if (!text?.trim()) return { kind: 'absent' };
  let list: unknown;
  try {
    list = JSON.parse(text.trim());
  } catch {
    return { kind: 'garbled', problem: 'it is not JSON' };
  }
  if (!Array.isArray(list)) return { kind: 'garbled', problem: 'it is not a JSON array' };
  const entries = list.flatMap((entry: unknown) =>
    typeof entry === 'object' && entry !== null ? [readEntry(entry, namespace)] : [],
  );
  return isStale(entries, podAddresses) ? { kind: 'stale' } : { kind: 'current', entries };
}

/**
 * The addresses that the runtime took for `status.podIPs`. They are the default entry's, unless that is another
 * interface than `eth0`: OVN-Kubernetes makes a primary user-defined network's `ovn-udn1` the default.
 */
export function podAddressesIn(entries: readonly NetworkStatusEntry[]): Address[] {
  const defaults = entries.filter(({ isDefault }) => isDefault);
  const areElsewhere =
    defaults.length > 0 && defaults.every((entry) => (entry.interface ?? PRIMARY) !== PRIMARY);
  const primary = areElsewhere ? entries.filter((entry) => entry.interface === PRIMARY) : [];
  return (primary.length > 0 ? primary : defaults).flatMap(({ addresses }) => addresses);
}

function readEntry(entry: object, namespace: string): NetworkStatusEntry {
  // Go, in which the other readers are written, takes keys in any letter case.
  const fields = new Map<string, unknown>(
    Object.entries(entry).map(([key, value]) => [key.toLowerCase(), value]),
  );
  const [name, link, ips, mac] = ['name', 'interface', 'ips', 'mac'].map((key) => fields.get(key));
  const isDefault = fields.get('default') === true;
  // Early releases of Multus left the namespace out.
  const named = typeof name === 'string' && (name.includes('/') || (!isDefault && link !== PRIMARY));
  const texts = Array.isArray(ips) ? ips.filter((ip) => typeof ip === 'string') : [];
  const gateways = stringsIn([fields.get('gateway')].flat()).flatMap(
    (text) => parseAddress(text.trim()) ?? [],
  );
  return {
    attachment: named ? parseAttachmentName(name, namespace) : undefined,
    interface: typeof link === 'string' && link !== '' ? link : undefined,
    addresses: texts.flatMap((ip) => parsePrefix(ip.trim())?.address ?? []),
    mac: typeof mac === 'string' && /^[0-9a-f]{2}(:[0-9a-f]{2})+$/i.test(mac) ? mac.toLowerCase() : undefined,
    isDefault,
    gateways: gateways.length > 0 ? gateways : undefined,
  };
}

/** Compared by family, as a single-stack cluster reports only one of a dual-stack interface's addresses. */
function isStale(entries: readonly NetworkStatusEntry[], podAddresses: readonly Address[]): boolean {
  const reported = podAddressesIn(entries);
  return podAddresses.some(
    (address) =>
      !reported.includes(address) && reported.some((other) => familyOf(other) === familyOf(address)),
  );
}
