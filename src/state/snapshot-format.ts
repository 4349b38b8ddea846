/** What the snapshot's files for the node, its attachments and its networks hold. */
import { type Address, type Family, familyOf, isAddress } from '../model/net/address';
import { isProtocol } from '../model/net/protocol';
import type { AttachmentAccess } from '../model/npwg/attachment-access';
import { isAttachmentName } from '../model/npwg/attachment-name';
import { isJsonObject, isListOf, isString, type JsonObject } from '../model/typed-json';
import { type DataplaneName, isDataplaneName } from '../proxy/dataplane';
import type { ReturnGateway } from '../proxy/gateway/return-paths';
import { isMac } from '../proxy/gateway/role';
import { POLICY_SUPPORT, type PolicySupport } from '../proxy/policy/view';
import {
  endpointDigits,
  type OutsideAddress,
  type PortNumber,
  type ProxiedService,
  type ServiceAddress,
} from '../proxy/services/service';

/** Kubernetes' limit. */
const MAX_AFFINITY_SECONDS = 86_400;

/** What holds for the whole node. It is written last, so its presence means that the rest is there. */
export interface NodeSnapshot {
  readonly backend: DataplaneName;
  /** ISO time at which the agent last knew the snapshot to be current. */
  readonly currentAt: string;
  readonly dmzNamespaces: readonly string[];
  /** Each with the namespaces whose pods must reply through it. */
  readonly returnGateways?: readonly ListedGateway[];
  readonly policySupport?: PolicySupport;
  /** Those that have a file of policies, so that one which is absent was lost. */
  readonly policyNamespaces?: readonly string[];
  /** The backends that don't answer this node, for the next agent. */
  readonly unreachable?: readonly NetworkAddress[];
}

export interface NetworkAddress {
  readonly network: string;
  readonly address: Address;
}

export interface ListedGateway extends ReturnGateway {
  readonly namespaces: readonly string[];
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

export function servicesIn({ services }: NetworkSnapshot): ProxiedService[] {
  return services.map(({ namespace, name, visibility, fronts, outside }) => ({
    namespace,
    name,
    visibility,
    vips: fronts,
    outside,
  }));
}

export function isNodeSnapshot(value: unknown): value is NodeSnapshot {
  return (
    isJsonObject(value) &&
    isDataplaneName(value.backend) &&
    isString(value.currentAt) &&
    isListOf(value.dmzNamespaces, isString) &&
    isListOf(value.returnGateways ?? [], isListedGateway) &&
    POLICY_SUPPORT.some((each) => each === (value.policySupport ?? each)) &&
    isListOf(value.policyNamespaces ?? [], isString) &&
    isListOf(value.unreachable ?? [], isNetworkAddress)
  );
}

function isNetworkAddress(value: unknown): value is NetworkAddress {
  return isJsonObject(value) && isString(value.network) && isAddress(value.address);
}

function isListedGateway(value: unknown): value is ListedGateway {
  return (
    isJsonObject(value) &&
    isAttachmentName(value.attachment) &&
    isMac(value.mac) &&
    [value.addresses, value.nextHops ?? [], value.sources ?? []].every((list) => isListOf(list, isAddress)) &&
    isListOf(value.namespaces, isString)
  );
}

export function isAttachmentSnapshot(value: unknown): value is AttachmentSnapshot {
  return (
    isJsonObject(value) &&
    isString(value.network) &&
    isString(value.config) &&
    isString(value.resourceName ?? '') &&
    isListOf(value.allowedNamespaces ?? [], isString) &&
    isListOf(value.balancers ?? [], isString)
  );
}

export function isNetworkSnapshot(value: unknown): value is NetworkSnapshot {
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

export function isVip(value: unknown): value is ServiceAddress {
  if (!isJsonObject(value) || !isAddress(value.address) || !Array.isArray(value.ports)) return false;
  const family = familyOf(value.address);
  return value.ports.every((port) => isPort(port, family));
}

function isPortNumber(value: unknown): value is JsonObject & PortNumber {
  return (
    isJsonObject(value) &&
    isProtocol(value.protocol) &&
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
