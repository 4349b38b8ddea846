import type { VirtualMachineInstance } from '../../kube/objects';
import { type Address, parsePrefix } from '../../model/net/address';
import { type AttachmentName, parseAttachmentName } from '../../model/npwg/attachment-name';
import { isJsonObject, isString, type JsonObject, objectsIn, stringsIn } from '../../model/typed-json';
import { firstUsable, MAX_REPORTED_ADDRESSES } from './pod-links';

/** Link-local addresses come on top of those that count. */
const MAX_READ_ADDRESSES = 4 * MAX_REPORTED_ADDRESSES;

/** A guest's interface on a secondary network. */
export interface GuestInterface {
  /** As in `spec.networks`. */
  readonly name: string;
  readonly attachment: AttachmentName;
  readonly podInterface?: string;
  /** As hex. */
  readonly mac?: string;
  readonly addresses: readonly Address[];
  /** Whether the guest agent has a part in `addresses`. Absent if the status doesn't say. */
  readonly fromGuestAgent?: boolean;
  readonly failure?: 'down' | 'removed';
}

/** What is kept of a KubeVirt VirtualMachineInstance. */
export interface InstanceInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly nodeName?: string;
  /** The UIDs of its launcher pods. */
  readonly activePods: readonly string[];
  /** The name of the launcher pod that it last migrated to, or is migrating to. */
  readonly targetPod?: string;
  /** `halted`: not yet started, or paused. */
  readonly state: 'running' | 'halted' | 'ended';
  /** Its condition `Ready` is there, and isn't true. */
  readonly unready: boolean;
  readonly migrating: boolean;
  readonly deleting: boolean;
  readonly interfaces: readonly GuestInterface[];
}

/** The guest writes part of the status, so what makes no sense is left out and nothing throws. */
export function trimInstance(instance: VirtualMachineInstance): InstanceInfo {
  const { namespace, name, uid, deletionTimestamp } = instance.metadata;
  const status = objectOf(instance.status);
  const conditions = objectsIn(status.conditions);
  const migration = objectOf(status.migrationState);
  const state = stateOf(status.phase, conditions);
  return {
    namespace,
    name,
    uid,
    nodeName: textOf(status.nodeName),
    activePods: Object.keys(objectOf(status.activePods)),
    targetPod: textOf(migration.targetPod),
    state,
    unready: conditions.some((each) => each.type === 'Ready' && each.status !== 'True'),
    migrating: Object.keys(migration).length > 0 && !migration.completed && !migration.failed,
    deleting: deletionTimestamp !== undefined,
    interfaces: interfacesOf(objectOf(instance.spec), state === 'ended' ? {} : status, namespace),
  };
}

function stateOf(phase: unknown, conditions: readonly JsonObject[]): InstanceInfo['state'] {
  if (phase === 'Succeeded' || phase === 'Failed') return 'ended';
  // A migration that doesn't converge pauses the guest to finish.
  const paused = conditions.some(
    ({ type, status, reason }) =>
      type === 'Paused' && status === 'True' && reason !== 'PausedByMigrationMonitor',
  );
  return paused || (phase ?? 'Running') !== 'Running' ? 'halted' : 'running';
}

function interfacesOf(spec: JsonObject, status: JsonObject, namespace: string): GuestInterface[] {
  const devices = byName(objectOf(objectOf(spec.domain).devices).interfaces);
  const statuses = byName(status.interfaces);
  return [...byName(spec.networks)].flatMap(([name, network]) => {
    const multus = objectOf(network.multus);
    const attachment = parseAttachmentName(textOf(multus.networkName) ?? '', namespace);
    // The default one stands in for the pod network.
    if (!attachment || multus.default === true) return [];
    const { ipAddress, ipAddresses, infoSource, linkState, mac, podInterfaceName } = statuses.get(name) ?? {};
    const wanted = devices.get(name)?.state;
    return {
      name,
      attachment,
      podInterface: textOf(podInterfaceName),
      mac: /^(?:[0-9a-f]{2}:){5}[0-9a-f]{2}$/.exec(textOf(mac)?.toLowerCase() ?? '')?.[0].replaceAll(':', ''),
      addresses: addressesIn(stringsIn(ipAddresses ?? [ipAddress])),
      fromGuestAgent: textOf(infoSource)?.includes('guest-agent'),
      failure: wanted === 'absent' ? 'removed' : (linkState ?? wanted) === 'down' ? 'down' : undefined,
    };
  });
}

/** Cut off by family before they are parsed, as KubeVirt lists all IPv4 addresses first. */
function addressesIn(texts: readonly string[]): Address[] {
  const read = [false, true].flatMap((isIPv6) =>
    texts.filter((text) => text.includes(':') === isIPv6).slice(0, MAX_READ_ADDRESSES),
  );
  return firstUsable(read.flatMap((text) => parsePrefix(text.trim())?.address ?? []));
}

function byName(list: unknown): Map<string, JsonObject> {
  return new Map(
    objectsIn(list).flatMap((each) => (isString(each.name) ? [[each.name, each] as const] : [])),
  );
}

function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

function textOf(value: unknown): string | undefined {
  return isString(value) && value !== '' ? value : undefined;
}
