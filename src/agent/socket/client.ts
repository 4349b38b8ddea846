import { existsSync } from 'node:fs';
import { monotonicMs } from '../../linux/clock';
import { NonBlockingStream } from '../../linux/non-blocking-stream';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { StateLayout } from '../../state/layout';
import type { ContainerId } from '../../model/container-id';
import { attachmentPath, nodePath } from '../../state/snapshot';
import {
  type AgentRequest,
  ALLOCATE_TIMEOUT_MS,
  type AllocateReply,
  type AllocateRequest,
  ANSWER_TIMEOUT_MS,
  endsAdd,
  type PrepareReply,
  type PrepareRequest,
  type ProgramReply,
  type ProgramRequest,
  STATUS_TIMEOUT_MS,
} from './protocol';
import { isAllocateReply, isPrepareReply, isProgramReply } from './replies';

const NOTIFY_TIMEOUT_MS = 500;
/** A running agent has its socket back well within this. */
const SOCKET_WAIT_MS = 1500;
const SOCKET_POLL_MS = 10;
const NEWLINE = 0x0a;

/** One call of the plugin's exchanges with the agent. Each gives `undefined` if no agent answers in time. */
export class AgentClient {
  /** The answer to `program`. */
  programReply: ProgramReply | undefined;
  readonly #startedAtMs = monotonicMs();
  #prepared: { readonly reply: PrepareReply | undefined } | undefined;
  /** The agent has let this call wait in vain, and is asked no second question. */
  #isSilent = false;

  constructor(private readonly layout: StateLayout) {}

  /** Asks once. Later calls give the same answer. Without one the snapshot is as the last agent left it. */
  prepare(request: Omit<PrepareRequest, 'op'>): PrepareReply | undefined {
    if (this.#prepared) return this.#prepared.reply;
    this.#awaitLostSocket(request.attachments ?? []);
    const answer = this.#exchange({ op: 'prepare', ...request }, ANSWER_TIMEOUT_MS);
    this.#prepared = { reply: isPrepareReply(answer) ? answer : undefined };
    return this.#prepared.reply;
  }

  /** Says whether the agent has programmed the container. Lend it the lock first. */
  program(containerId: ContainerId, status?: ProgramRequest['status']): boolean {
    const request = {
      op: 'program',
      containerId,
      durationMs: monotonicMs() - this.#startedAtMs,
      status,
    } as const;
    const answer = this.#exchange(request, status ? STATUS_TIMEOUT_MS : ANSWER_TIMEOUT_MS);
    this.programReply = isProgramReply(answer) ? answer : undefined;
    return this.programReply?.programmed === true;
  }

  /** Tells the agent how the call ended, unless it knows. Never fails: an agent that misses this finds the records. */
  notify(containerId: ContainerId, verb: 'ADD' | 'DEL', failed: boolean): void {
    if (!failed && this.programReply && endsAdd(this.programReply)) return;
    const call = { verb, failed, durationMs: monotonicMs() - this.#startedAtMs };
    this.#exchange({ op: 'notify', containerId, call }, NOTIFY_TIMEOUT_MS);
  }

  allocate(request: Omit<AllocateRequest, 'op'>): AllocateReply | undefined {
    const answer = this.#exchange({ op: 'allocate', ...request }, ALLOCATE_TIMEOUT_MS);
    return isAllocateReply(answer) ? answer : undefined;
  }

  /** Never fails: an agent that misses this finds the record. */
  release(key: string): void {
    this.#exchange({ op: 'release', key }, NOTIFY_TIMEOUT_MS);
  }

  /**
   * With neither socket nor snapshot there is nothing to work from, and the directory may just have been emptied.
   * Its agent may by now have written some files again, but not all.
   */
  #awaitLostSocket(attachments: readonly AttachmentName[]): void {
    const { layout } = this;
    if (existsSync(layout.agentSocket)) return;
    const files = [nodePath(layout), ...attachments.map((name) => attachmentPath(layout, name))];
    if (files.every((file) => existsSync(file))) return;
    const deadlineMs = monotonicMs() + SOCKET_WAIT_MS;
    while (!existsSync(layout.agentSocket) && monotonicMs() < deadlineMs)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SOCKET_POLL_MS);
    this.#isSilent = !existsSync(layout.agentSocket);
  }

  /** A notification gets no reply, so that a busy agent holds up no pod. */
  #exchange(request: AgentRequest, timeoutMs: number): unknown {
    const awaitsReply = request.op !== 'notify' && request.op !== 'release';
    const path = this.layout.agentSocket;
    const socket =
      (awaitsReply && this.#isSilent) || !existsSync(path) ? undefined : NonBlockingStream.connect(path);
    if (socket === undefined) return undefined;
    const deadlineMs = monotonicMs() + timeoutMs;
    const chunks: Buffer[] = [];
    const isUnfinished = (): boolean =>
      socket.isSending || (awaitsReply && chunks.at(-1)?.at(-1) !== NEWLINE);
    try {
      socket.send(`${JSON.stringify(request)}\n`);
      while (socket.isOpen && isUnfinished() && monotonicMs() < deadlineMs) {
        NonBlockingStream.waitForAny([socket], deadlineMs - monotonicMs());
        socket.send();
        chunks.push(socket.receive());
      }
      this.#isSilent ||= monotonicMs() >= deadlineMs;
      return chunks.length > 0 ? JSON.parse(Buffer.concat(chunks).toString()) : undefined;
    } catch {
      return undefined; // The agent died in mid-sentence, or said nothing in time.
    } finally {
      socket.close();
    }
  }
}
