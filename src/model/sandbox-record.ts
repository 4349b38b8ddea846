import type { ContainerId } from './container-id';
import type { Address } from './net/address';
import type { AttachmentName } from './npwg/attachment-name';

export interface PodReference {
  readonly namespace: string;
  readonly name: string;
  /** As the runtime gave it. A static pod's differs from its mirror's. */
  readonly uid?: string;
}

/** Tells one namespace from every other that was ever at the same path. */
export interface NetnsIdentity {
  readonly bootId: string;
  /** Reused once the namespace is gone. */
  readonly inode: number;
  /** Never reused within a boot. Absent before Linux 5.14. */
  readonly cookie?: string;
}

/** One of a pod's interfaces on a secondary network. Its addresses and routes are read from the kernel. */
export interface RecordedLink {
  readonly attachment: AttachmentName;
  /** Its name when it was attached, or `UNIDENTIFIED`. */
  readonly ifname: string;
  /** The routers that IPAM named, as text. They lead to backends in other subnets. */
  readonly gateways?: readonly string[];
  /** Absent while the kernel has never been seen to have the link, as with DPDK. */
  readonly identity?: LinkIdentity;
}

/** The `ifname` of a network whose link isn't known. No link has it, so that network's Services are refused. */
export const UNIDENTIFIED = '';

/** What tells a renamed link from a removed one, and from another that took its name. */
export interface LinkIdentity {
  /** Absent for a link that was removed before it was recorded. */
  readonly index?: number;
  /** As hex. */
  readonly mac?: string;
  readonly addresses: readonly Address[];
}

/** The part of a record that the agent and the data plane read. */
export interface SandboxRecord {
  readonly containerId: ContainerId;
  /** `CNI_IFNAME` of the call that made it. With the container ID, the record's key. */
  readonly ifname: string;
  /**
   * `attached`: Byway attached the links, and owes the pod its `network-status`. `observed`: the plugin
   * ran, but Multus attached them. `adopted`: the agent found the pod. `host`: the node's own namespace.
   */
  readonly origin: 'attached' | 'observed' | 'adopted' | 'host';
  /** Only the links of a `ready` record get Services. */
  readonly phase: 'adding' | 'ready' | 'deleting';
  /** ISO time. A sandbox's records are planned oldest first. */
  readonly createdAt: string;
  /** Absent on the host, and outside Kubernetes. */
  readonly pod?: PodReference;
  readonly netns: NetnsIdentity & { readonly path: string };
  /** Absent while unknown: under Multus with the agent down. The agent then fills it in. */
  readonly links?: readonly RecordedLink[];
  /** Where Multus attached: each of `links` as the plugin or the agent first found it, which no later `network-status` changes. */
  readonly observedLinks?: readonly RecordedLink[];
  /** For `attached`: the whole value of the pod's `network-status`, primary network first. */
  readonly networkStatus?: readonly object[];
}
