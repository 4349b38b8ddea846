/**
 * What the plugin says to the agent: one line of JSON each way, on a connection of its own. An ADD sends `prepare`
 * and `program`. A call that the agent hasn't seen to its end sends `notify`, which gets no reply.
 * As an IPAM plugin it sends `allocate` at ADD, and `release` at DEL, which gets no reply either.
 */
import type { Address } from '../../model/net/address';
import type { JsonObject } from '../../model/typed-json';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { PodReference } from '../../model/sandbox-record';
import type { ContainerId } from '../../model/container-id';

/** Asks the agent to bring the snapshot's files up to date for one pod. */
export interface PrepareRequest {
  readonly op: 'prepare';
  readonly pod?: PodReference;
  /**
   * The agent fetches any of these that it doesn't know yet. Absent if the runtime passed no annotations: the agent
   * then looks up the pod's networks annotation, and takes those that it names.
   */
  readonly attachments?: readonly AttachmentName[];
  /** Byway is about to attach them. */
  readonly attaches?: boolean;
  /** Under namespace isolation. The agent reads anew the attachments whose annotation decides the pod's access. */
  readonly globalNamespaces?: readonly string[];
}

export interface PrepareReply {
  /** Attachments that the API server says don't exist. */
  readonly missing: readonly AttachmentName[];
  /** The pod's networks annotation: empty if it has none, absent if the agent couldn't find the pod. */
  readonly networks?: string;
  /** If an attachment may use whereabouts: why `network-status` can't be written now, in words that follow "the agent". */
  readonly statusProblem?: string;
}

/** Asks the agent to program a container now. It has the bytes ready, where a plugin starts cold. */
export interface ProgramRequest {
  readonly op: 'program';
  readonly containerId: ContainerId;
  /** Of the ADD so far, for the agent's metrics. */
  readonly durationMs: number;
  /** Also asks it to answer only once the pod's `network-status` shows these addresses. */
  readonly status?: { readonly pod: PodReference; readonly addresses: readonly string[] };
}

export interface ProgramReply {
  readonly programmed: boolean;
  /** Why `network-status` doesn't show them, in words that follow "the agent". */
  readonly statusProblem?: string;
}

/** Tells the agent that a container's records changed. Send it after releasing the container's lock. */
export interface NotifyRequest {
  readonly op: 'notify';
  readonly containerId: ContainerId;
  /** For the agent's metrics. */
  readonly call?: { readonly verb: 'ADD' | 'DEL'; readonly failed: boolean; readonly durationMs: number };
}

/** Asks for an address of each range. Hold the address record's lock until the answer is in it. */
export interface AllocateRequest {
  readonly op: 'allocate';
  readonly pod?: PodReference;
  /** The pod's, or else the container's ID. */
  readonly uid: string;
  readonly ifname: string;
  /** The config's `ipam` section. */
  readonly ipam: JsonObject;
  /** For each range, the address that the pod asks for. */
  readonly requested: readonly (Address | null)[];
}

export interface Allocated {
  readonly addresses: readonly Address[];
  /** Another pod holds one of them too: this is the launcher that a virtual machine migrates to. */
  readonly shared?: true;
}

export type AllocateReply =
  | Allocated
  /** `transient`: it will pass with nothing done about the pod or the range. */
  | { readonly refusal: string; readonly transient: boolean };

/** Tells the agent that an address record's sandbox has had its DEL. */
export interface ReleaseRequest {
  readonly op: 'release';
  readonly key: string;
}

export type AgentRequest = PrepareRequest | ProgramRequest | NotifyRequest | AllocateRequest | ReleaseRequest;

/** The agent answers well within this, also when the API server is slow. */
export const ANSWER_TIMEOUT_MS = 3000;
/** Many pods that start at once wait for one another's writes of `network-status`. */
export const STATUS_TIMEOUT_MS = 10_000;
/** A new address waits for the API server, and on a changed attachment for the running pods' to be known. */
export const ALLOCATE_TIMEOUT_MS = 10_000;

/** After such a reply the ADD succeeds, and the agent hears no more of it. */
export function endsAdd({ programmed, statusProblem }: ProgramReply): boolean {
  return programmed && statusProblem === undefined;
}
