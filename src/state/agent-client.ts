import { existsSync } from 'node:fs';
import { nowMs } from '../linux/clock';
import { Channel } from '../linux/channel';
import type { AttachmentName } from '../model/attachment-name';
import { isJsonObject } from '../model/typed-json';
import type { ContainerId, StateLayout } from './layout';
import type { PodReference } from './sandbox-record';

/** Asks the agent to bring the snapshot's files up to date. */
export interface PrepareRequest {
  readonly op: 'prepare';
  /** The agent fetches any of these that it doesn't know yet. */
  readonly attachments: readonly AttachmentName[];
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

export type AgentRequest = PrepareRequest | PreloadRequest | ProgramRequest | NotifyRequest;

/** The agent answers well within this, also when the API server is slow. */
export const PREPARE_TIMEOUT_MS = 3000;
const NOTIFY_TIMEOUT_MS = 500;
const NEWLINE = 0x0a;

/** Where the agent has let this call of the plugin wait in vain. It is asked no second question. */
const silent = new WeakSet<StateLayout>();

/** Gives `undefined` if no agent answers in time. The snapshot is then as the last agent left it. */
export function prepare(layout: StateLayout, request: Omit<PrepareRequest, 'op'>): PrepareReply | undefined {
  const reply = call(layout, { op: 'prepare', ...request }, PREPARE_TIMEOUT_MS);
  return isJsonObject(reply) && Array.isArray(reply.missing) ? (reply as unknown as PrepareReply) : undefined;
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

/** One line of JSON each way. A notification gets no reply, so that a busy agent holds up no pod. */
function call(layout: StateLayout, request: AgentRequest, timeoutMs: number): unknown {
  const socket = send(layout, request);
  return socket && finish(layout, socket, { awaitsReply: request.op !== 'notify', timeoutMs });
}

function send(layout: StateLayout, request: AgentRequest): Channel | undefined {
  if (request.op !== 'notify' && silent.has(layout)) return undefined;
  const socket = existsSync(layout.agentSocket) ? Channel.connect(layout.agentSocket) : undefined;
  socket?.send(`${JSON.stringify(request)}\n`);
  return socket;
}

function finish(
  layout: StateLayout,
  socket: Channel,
  { awaitsReply, timeoutMs }: { awaitsReply: boolean; timeoutMs: number },
): unknown {
  const deadlineMs = nowMs() + timeoutMs;
  const chunks: Buffer[] = [];
  const isUnfinished = (): boolean => socket.isSending || (awaitsReply && chunks.at(-1)?.at(-1) !== NEWLINE);
  try {
    while (socket.isOpen && isUnfinished() && nowMs() < deadlineMs) {
      Channel.waitForAny([socket], deadlineMs - nowMs());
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
