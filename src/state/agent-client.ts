import { existsSync } from 'node:fs';
import type { AttachmentName } from '../model/attachment-name';
import { isObject } from './files';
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

export type AgentRequest = PrepareRequest | NotifyRequest;

/** The agent answers well within this, also when the API server is slow. */
export const PREPARE_TIMEOUT_MS = 3000;
const NOTIFY_TIMEOUT_MS = 500;

/** Gives `undefined` if no agent answers in time. The snapshot is then as the last agent left it. */
export async function prepare(
  layout: StateLayout,
  request: Omit<PrepareRequest, 'op'>,
): Promise<PrepareReply | undefined> {
  const reply = await call(layout, { op: 'prepare', ...request }, PREPARE_TIMEOUT_MS);
  return isObject(reply) && Array.isArray(reply.missing) ? (reply as unknown as PrepareReply) : undefined;
}

/** Never fails: an agent that misses this finds the records by itself. */
export async function notify(layout: StateLayout, request: Omit<NotifyRequest, 'op'>): Promise<void> {
  await call(layout, { op: 'notify', ...request }, NOTIFY_TIMEOUT_MS);
}

/** One line of JSON each way. A notification gets no reply, so that a busy agent holds up no pod. */
async function call(layout: StateLayout, request: AgentRequest, timeoutMs: number): Promise<unknown> {
  if (!existsSync(layout.agentSocket)) return undefined;
  const { connect } = await import('node:net');
  const text = await new Promise<string>((resolve) => {
    let received = '';
    const socket = connect(layout.agentSocket);
    const deadline = setTimeout(() => socket.destroy(), timeoutMs);
    socket.setEncoding('utf8');
    socket.on('data', (chunk: string) => (received += chunk));
    socket.on('error', () => (received = ''));
    socket.on('close', () => {
      clearTimeout(deadline);
      resolve(received);
    });
    socket.write(`${JSON.stringify(request)}\n`, () => request.op === 'notify' && socket.destroy());
  });
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
