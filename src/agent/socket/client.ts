import { existsSync } from 'node:fs';
import { nowMs } from '../../linux/clock';
import { NonBlockingStream } from '../../linux/non-blocking-stream';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { isJsonObject } from '../../model/typed-json';
import type { ContainerId, StateLayout } from '../../state/layout';
import type { PodReference } from '../../model/sandbox-record';
import { attachmentPath, nodePath } from '../../state/snapshot';

/** Asks the agent to bring the snapshot's files up to date. */
export interface PrepareRequest {
  readonly op: 'prepare';
  /** The agent fetches any of these that it doesn't know yet. */
  readonly attachments: readonly AttachmentName[];
  /** Those whose annotation decides the pod's access. The agent reads them anew, since its watch may lag. */
  readonly reread?: readonly AttachmentName[];
  /** The LoadBalancer whose gateway the pod is. The agent fetches it if it doesn't know it yet. */
  readonly balancer?: string;
  /** Also asks for this pod's networks annotation, when the runtime passed none. */
  readonly pod?: PodReference;
}

export interface PrepareReply {
  /** Attachments that the API server says don't exist. */
  readonly missing: readonly AttachmentName[];
  /** The pod's networks annotation: empty if it has none, absent if the agent couldn't find the pod. */
  readonly networks?: string;
}

/** Tells the agent that a container's records changed. Send it after releasing the container's lock. */
export interface NotifyRequest {
  readonly op: 'notify';
  readonly containerId: ContainerId;
  /** For the agent's metrics. */
  readonly call?: { readonly verb: 'ADD' | 'DEL'; readonly failed: boolean; readonly durationMs: number };
}

/** Asks the agent to install a container's Services now. It has the bytes ready, where a plugin starts cold. */
export interface ProgramRequest {
  readonly op: 'program';
  readonly containerId: ContainerId;
}

/**
 * Asks the agent to load a new container's Services while its delegates make the links, which leaves little for
 * `program`. The caller keeps the container's lock, and touches neither rules nor stamp until the answer.
 */
export interface PreloadRequest {
  readonly op: 'preload';
  readonly containerId: ContainerId;
}

export interface ProgramReply {
  readonly programmed: boolean;
}

/** Asks the agent to answer once the pod's `network-status` shows these addresses. With none: once it can read the pod. */
export interface StatusRequest {
  readonly op: 'status';
  readonly containerId: ContainerId;
  readonly pod?: PodReference;
  readonly addresses: readonly string[];
}

export interface StatusReply {
  /** Why not, in words that follow "the agent". */
  readonly problem?: string;
}

export type AgentRequest = PrepareRequest | PreloadRequest | ProgramRequest | StatusRequest | NotifyRequest;

/** The agent answers well within this, also when the API server is slow. */
export const PREPARE_TIMEOUT_MS = 3000;
/** Many pods that start at once wait for one another's writes. */
export const STATUS_TIMEOUT_MS = 10_000;
const NOTIFY_TIMEOUT_MS = 500;
/** A running agent has its socket back well within this. */
const SOCKET_WAIT_MS = 1500;
const SOCKET_POLL_MS = 10;
const NEWLINE = 0x0a;

/** Where the agent has let this call of the plugin wait in vain. It is asked no second question. */
const silent = new WeakSet<StateLayout>();

/** Gives `undefined` if no agent answers in time. The snapshot is then as the last agent left it. */
export function prepare(layout: StateLayout, request: Omit<PrepareRequest, 'op'>): PrepareReply | undefined {
  awaitLostSocket(layout, request.attachments);
  const reply = call(layout, { op: 'prepare', ...request }, PREPARE_TIMEOUT_MS);
  return isJsonObject(reply) && Array.isArray(reply.missing) ? (reply as unknown as PrepareReply) : undefined;
}

export function statusTimeoutMs({ addresses }: Pick<StatusRequest, 'addresses'>): number {
  return addresses.length > 0 ? STATUS_TIMEOUT_MS : PREPARE_TIMEOUT_MS;
}

/** Gives `undefined` if no agent answers in time. */
export function awaitStatus(
  layout: StateLayout,
  request: Omit<StatusRequest, 'op'>,
): StatusReply | undefined {
  const reply = call(layout, { op: 'status', ...request }, statusTimeoutMs(request));
  return isJsonObject(reply) ? reply : undefined;
}

/** Never fails: an agent that misses this finds the records by itself. */
export function notify(layout: StateLayout, request: Omit<NotifyRequest, 'op'>): void {
  call(layout, { op: 'notify', ...request }, NOTIFY_TIMEOUT_MS);
}

/** Says whether the agent has installed the Services of the container's records. Release its lock first. */
export function askToProgram(layout: StateLayout, containerId: ContainerId): boolean {
  const reply = call(layout, { op: 'program', containerId }, PREPARE_TIMEOUT_MS);
  return isJsonObject(reply) && reply.programmed === true;
}

/** Runs `work` beside a preload, and ends only when both have. */
export async function whilePreloading<T>(
  layout: StateLayout,
  containerId: ContainerId,
  work: () => Promise<T>,
): Promise<T> {
  const socket = send(layout, { op: 'preload', containerId });
  try {
    return await work();
  } finally {
    if (socket) finish(layout, socket, { awaitsReply: true, timeoutMs: PREPARE_TIMEOUT_MS });
  }
}

/**
 * With neither socket nor snapshot there is nothing to work from, and the directory may just have been emptied.
 * Its agent may by now have written some files again, but not all.
 */
function awaitLostSocket(layout: StateLayout, attachments: PrepareRequest['attachments']): void {
  if (silent.has(layout) || existsSync(layout.agentSocket)) return;
  const files = [nodePath(layout), ...attachments.map((name) => attachmentPath(layout, name))];
  if (files.every((file) => existsSync(file))) return;
  const deadlineMs = nowMs() + SOCKET_WAIT_MS;
  while (!existsSync(layout.agentSocket) && nowMs() < deadlineMs)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SOCKET_POLL_MS);
  if (!existsSync(layout.agentSocket)) silent.add(layout);
}

/** One line of JSON each way. A notification gets no reply, so that a busy agent holds up no pod. */
function call(layout: StateLayout, request: AgentRequest, timeoutMs: number): unknown {
  const socket = send(layout, request);
  return socket && finish(layout, socket, { awaitsReply: request.op !== 'notify', timeoutMs });
}

function send(layout: StateLayout, request: AgentRequest): NonBlockingStream | undefined {
  if (request.op !== 'notify' && silent.has(layout)) return undefined;
  const socket = existsSync(layout.agentSocket) ? NonBlockingStream.connect(layout.agentSocket) : undefined;
  socket?.send(`${JSON.stringify(request)}\n`);
  return socket;
}

function finish(
  layout: StateLayout,
  socket: NonBlockingStream,
  { awaitsReply, timeoutMs }: { awaitsReply: boolean; timeoutMs: number },
): unknown {
  const deadlineMs = nowMs() + timeoutMs;
  const chunks: Buffer[] = [];
  const isUnfinished = (): boolean => socket.isSending || (awaitsReply && chunks.at(-1)?.at(-1) !== NEWLINE);
  try {
    while (socket.isOpen && isUnfinished() && nowMs() < deadlineMs) {
      NonBlockingStream.waitForAny([socket], deadlineMs - nowMs());
      socket.send();
      chunks.push(socket.receive());
    }
    if (nowMs() >= deadlineMs) silent.add(layout);
    return chunks.length > 0 ? JSON.parse(Buffer.concat(chunks).toString()) : undefined;
  } catch {
    return undefined; // The agent died in mid-sentence, or said nothing in time.
  } finally {
    socket.close();
  }
}
