import { isAddress } from '../model/net/address';
import { isPluginType, type PluginChain } from '../model/npwg/attachment-config';
import { type AttachmentName, isAttachmentName } from '../model/npwg/attachment-name';
import type { LinkIdentity, RecordedLink, SandboxRecord } from '../model/sandbox-record';
import { isJsonObject, isListOf, isString, type JsonObject } from '../model/typed-json';
import { isContainerId } from '../model/container-id';
import { isIfname, isNumber, isPositive, listOf, oneOf, optional, shape } from './shapes';

/** One interface that Byway has other plugins make, and all that their DEL needs. */
export interface Delegation {
  readonly attachment: AttachmentName;
  readonly ifname: string;
  /** Once a DEL has failed, only the plugins that are still owed one. */
  readonly chain: PluginChain;
  /** `CNI_ARGS`. */
  readonly args: string;
  /** What goes in `runtimeConfig`, by the capability that a plugin must declare to get it. */
  readonly capabilityArgs: JsonObject;
  readonly cniArgs?: JsonObject;
  /** The ID of the device that the kubelet gave the pod. */
  readonly allocatedDevice?: string;
  readonly deviceInfoFile?: string;
  /** Absent until the chain's ADD has finished. */
  readonly result?: JsonObject;
}

/** How the record's writer saw the namespace's path, so that a reader can tell whether it sees the same. */
export interface MountView {
  /** Its mount namespace and root directory. */
  readonly mounts: string;
  /** The device and inode of the directory that holds the path. */
  readonly directory: string;
}

/** A whole record. Those that the agent writes need none of these additions. */
export interface StoredRecord extends SandboxRecord {
  /** The `name` of the config that the plugin was called with. */
  readonly configName?: string;
  readonly vantage?: MountView;
  readonly delegates?: {
    readonly cniPath: string;
    readonly timeoutSeconds: number;
    readonly delegations: readonly Delegation[];
  };
  /** Byway attached the links, but the record of that was lost, and with it the way to release their addresses. */
  readonly delegatesLost?: true;
  /** The default routes that `default-route` replaces, as the hex of their rtnetlink messages. */
  readonly replacedRoutes?: readonly string[];
}

export const isPodReference = shape({ namespace: isString, name: isString, uid: optional(isString) });
export const isNetns = shape({
  path: isString,
  bootId: isString,
  inode: isNumber,
  cookie: optional(isString),
});
export const isMountView = shape<MountView>({ mounts: isString, directory: isString });

const isDelegation = shape<Delegation>({
  attachment: isAttachmentName,
  ifname: isIfname,
  chain: shape<PluginChain>({
    name: isString,
    cniVersion: isString,
    plugins: listOf(shape({ type: isPluginType })),
    disableCheck: oneOf(undefined, true, false),
    disableGC: oneOf(undefined, true, false),
  }),
  args: isString,
  capabilityArgs: isJsonObject,
  cniArgs: optional(isJsonObject),
  allocatedDevice: optional(isString),
  deviceInfoFile: optional(isString),
  result: optional(isJsonObject),
});

const isLink = shape<RecordedLink>({
  attachment: isAttachmentName,
  ifname: isString,
  gateways: optional(listOf(isString)),
  identity: optional(
    shape<LinkIdentity>({
      index: optional(isPositive),
      mac: optional(isString),
      addresses: listOf(isAddress),
    }),
  ),
});

export const isStoredRecord = shape<StoredRecord>({
  containerId: isContainerId,
  ifname: isIfname,
  origin: oneOf('attached', 'observed', 'adopted', 'host'),
  phase: oneOf('adding', 'ready', 'deleting'),
  createdAt: isString,
  pod: optional(isPodReference),
  netns: isNetns,
  links: optional(listOf(isLink)),
  observedLinks: optional(listOf(isLink)),
  networkStatus: optional((value) => isListOf(value, isJsonObject)),
  configName: optional(isString),
  vantage: optional(isMountView),
  delegates: optional(
    shape({ cniPath: isString, timeoutSeconds: isPositive, delegations: listOf(isDelegation) }),
  ),
  delegatesLost: oneOf(undefined, true),
  replacedRoutes: optional(listOf(isString)),
});
