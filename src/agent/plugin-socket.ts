import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import type { Counter, Histogram } from 'prom-client';
import { pause, untilAborted } from '../kube/loops';
import { keyOf } from '../kube/objects';
import { Resources } from '../kube/resources';
import { type AttachmentName, isAttachmentName, splitAttachmentName } from '../model/attachment-name';
import { describeError } from '../model/errors';
import {
  type AgentRequest,
  type NotifyRequest,
  PREPARE_TIMEOUT_MS,
  type PrepareReply,
  type PrepareRequest,
  type ProgramReply,
} from '../state/agent-client';
import { isContainerId, type StateLayout } from '../state/layout';
import type { PodReference } from '../state/sandbox-record';
import type { AgentContext } from './context';
import type { Fleet } from './fleet';
import { isSamePod, readPod } from './pods';
import type { Publisher } from './publisher';

const MAX_REQUEST_LENGTH = 1 << 20;
/** An attachment that is applied along with its pods may come a moment after them. */
const FETCH_MS = PREPARE_TIMEOUT_MS - 1000;
const REFETCH_MS = 200;
/** `sun_path`, less its final NUL. */
const MAX_SOCKET_PATH_BYTES = 107;

/** Node would cut a longer path short and listen there, where no plugin looks. */
export function checkSocketPath({ agentSocket }: StateLayout): void {
  const bytes = Buffer.byteLength(agentSocket);
  if (bytes <= MAX_SOCKET_PATH_BYTES) return;
  throw new Error(
    `--state-dir is too long: the socket ${agentSocket} has ${bytes} bytes, and the kernel takes ${MAX_SOCKET_PATH_BYTES}`,
  );
}

/** Answers the plugin on a Unix socket that only root can reach. */
export class PluginSocket {
  readonly #duration: Histogram<'verb'>;
  readonly #failures: Counter<'verb'>;

  constructor(
    private readonly context: AgentContext,
    private readonly fleet: Fleet,
    private readonly publisher: Publisher,
  ) {
    this.#duration = context.metrics.histogram(
      'plugin_duration_seconds',
      'Time of ADD and DEL, delegates included.',
      ['verb'],
    );
    this.#failures = context.metrics.counter('plugin_failures_total', 'ADD and DEL calls that failed.', [
      'verb',
    ]);
    for (const verb of ['ADD', 'DEL']) this.#failures.inc({ verb }, 0);
  }

  async run(signal: AbortSignal): Promise<void> {
    const path = this.context.layout.agentSocket;
    const server = createServer((socket) => this.#serve(socket));
    // We hold the agent's lock, so one that is there was left by an agent that died.
    rmSync(path, { force: true });
    await once(server.listen(path), 'listening');
    // Such as a failed accept, which would otherwise end the process.
    server.on('error', (error) =>
      this.context.log.warn({ error: describeError(error) }, "can't hear a plugin"),
    );
    chmodSync(path, 0o600);
    this.context.readiness.set('socket', true);
    await untilAborted(signal);
    await once(server.close(), 'close');
  }

  #serve(socket: Socket): void {
    let received = '';
    socket.setEncoding('utf8').setTimeout(PREPARE_TIMEOUT_MS, () => socket.destroy());
    socket.on('error', () => socket.destroy());
    socket.on('data', (chunk: string) => {
      received += chunk;
      if (received.length > MAX_REQUEST_LENGTH) socket.destroy();
      if (!received.endsWith('\n')) return;
      this.#answer(received).then(
        (reply) => (reply ? socket.end(`${JSON.stringify(reply)}\n`) : socket.destroy()),
        (error: unknown) => {
          this.context.log.warn({ error: describeError(error) }, "can't answer the plugin");
          socket.destroy();
        },
      );
    });
  }

  async #answer(line: string): Promise<PrepareReply | ProgramReply | undefined> {
    const request = JSON.parse(line) as AgentRequest;
    if (request.op === 'prepare') return this.#prepare(request);
    if (!isContainerId(request.containerId)) throw new Error('a request without a container ID');
    if (request.op === 'preload') return { programmed: await this.fleet.preload(request.containerId) };
    if (request.op === 'program') return { programmed: await this.fleet.programNow(request.containerId) };
    this.#notified(request);
    return undefined;
  }

  #notified({ containerId, call }: NotifyRequest): void {
    this.fleet.notice(containerId);
    if (call === undefined) return;
    this.#duration.observe({ verb: call.verb }, call.durationMs / 1000);
    if (call.failed) this.#failures.inc({ verb: call.verb });
  }

  async #prepare({ attachments, pod }: PrepareRequest): Promise<PrepareReply> {
    const { caches, log } = this.context;
    const unknown = attachments.filter((name) => isAttachmentName(name) && !caches.attachments.get(name));
    const orUnknown = (error: unknown): undefined => {
      log.warn({ error: describeError(error) }, "can't fetch for the plugin");
    };
    const deadline = AbortSignal.timeout(FETCH_MS);
    const [networks, ...absent] = await Promise.all([
      pod && this.#networksOf(pod, deadline).catch(orUnknown),
      ...unknown.map((name) => this.#staysAbsent(name, deadline).catch(orUnknown)),
    ]);
    this.publisher.tryFlush();
    return { missing: unknown.filter((_, index) => absent[index]), networks };
  }

  async #staysAbsent(name: AttachmentName, deadline: AbortSignal): Promise<boolean> {
    const { client, caches } = this.context;
    for (let attempts = FETCH_MS / REFETCH_MS / 2; attempts > 0; attempts--) {
      const object = await client.get(Resources.attachments, splitAttachmentName(name), deadline);
      if (object) caches.attachments.wrote(object);
      if (object) return false;
      await pause(REFETCH_MS, deadline);
      if (deadline.aborted) break;
    }
    return !caches.attachments.get(name);
  }

  async #networksOf(reference: PodReference, deadline: AbortSignal): Promise<string | undefined> {
    let pod = this.context.caches.pods.get(keyOf(reference));
    if (!pod || !isSamePod(reference, pod)) {
      const object = await this.context.client.get(Resources.pods, reference, deadline);
      pod = object && readPod(object);
    }
    return pod && isSamePod(reference, pod) ? (pod.networks ?? '') : undefined;
  }
}
