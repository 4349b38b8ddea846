import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync, type Stats, statSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import type { Counter, Histogram } from 'prom-client';
import { describeError } from '../../model/errors';
import type { StateLayout } from '../../state/layout';
import type { AgentContext } from '../context';
import type { NodeIpam } from '../ipam/node-ipam';
import type { LeaseWriter } from '../lease';
import type { SandboxManager } from '../pods/sandbox-manager';
import { restoreWhenLost } from '../restore-when-lost';
import type { SnapshotWriter } from '../view/snapshot-writer';
import { PluginLookups, statusDeadline } from './lookups';
import {
  type AllocateReply,
  ANSWER_TIMEOUT_MS,
  endsAdd,
  type NotifyRequest,
  type PrepareReply,
  type PrepareRequest,
  type ProgramReply,
  type ProgramRequest,
  STATUS_TIMEOUT_MS,
} from './protocol';
import { parseRequest } from './requests';

const MAX_REQUEST_LENGTH = 1 << 20;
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
  readonly #lookups: PluginLookups;
  #listening: { readonly server: Server; readonly file?: Stats } | undefined;

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly snapshotWriter: SnapshotWriter,
    private readonly leaseWriter: LeaseWriter,
    private readonly ipam: NodeIpam,
  ) {
    this.#lookups = new PluginLookups(context);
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
    const { layout, log } = this.context;
    await this.#listen().catch((error: unknown) => {
      log.warn({ error: describeError(error) }, "can't listen for the plugin; will retry");
    });
    await restoreWhenLost(
      layout.agentSocket,
      () => this.#listening?.file,
      () => this.#restore(),
      signal,
    );
    if (this.#listening) await once(this.#listening.server.close(), 'close');
  }

  async #listen(): Promise<void> {
    const { layout, log } = this.context;
    // Closing removes whatever has the path, so it comes first. Calls under way go on.
    this.#listening?.server.close();
    this.#listening = undefined;
    checkSocketPath(layout);
    const path = layout.agentSocket;
    const server = createServer((socket) => this.#serve(socket));
    mkdirSync(layout.root, { recursive: true, mode: 0o700 });
    // We hold the agent's lock, so one that is there was left by an agent that died.
    rmSync(path, { force: true, recursive: true });
    await once(server.listen(path), 'listening');
    // Such as a failed accept, which would otherwise end the process.
    server.on('error', (error) => log.warn({ error: describeError(error) }, "can't hear a plugin"));
    this.#listening = { server };
    chmodSync(path, 0o600);
    this.#listening = { server, file: statSync(path) };
    this.context.readiness.set('socket', true);
  }

  async #restore(): Promise<void> {
    try {
      await this.#listen();
      this.context.log.warn("restored the plugin's socket, which was removed");
      this.leaseWriter.setProblem('socket', undefined);
      this.snapshotWriter.tryFlush();
    } catch (error) {
      this.leaseWriter.setProblem('socket', `the plugin can't reach it: ${describeError(error)}`);
    }
  }

  #serve(socket: Socket): void {
    let received = '';
    socket.setEncoding('utf8').setTimeout(ANSWER_TIMEOUT_MS, () => socket.destroy());
    socket.on('error', () => socket.destroy());
    socket.on('data', (chunk: string) => {
      received += chunk;
      if (received.length > MAX_REQUEST_LENGTH) socket.destroy();
      if (!received.endsWith('\n')) return;
      socket.setTimeout(STATUS_TIMEOUT_MS);
      this.#answer(received).then(
        (reply) => (reply ? socket.end(`${JSON.stringify(reply)}\n`) : socket.destroy()),
        (error: unknown) => {
          this.context.log.warn({ error: describeError(error) }, "can't answer the plugin");
          socket.destroy();
        },
      );
    });
  }

  async #answer(line: string): Promise<PrepareReply | ProgramReply | AllocateReply | undefined> {
    const request = parseRequest(line);
    if (request.op === 'prepare') return this.#prepare(request);
    if (request.op === 'allocate') return this.ipam.allocate(request);
    if (request.op === 'release') {
      this.ipam.notice(request.key);
      return undefined;
    }
    if (request.op === 'program') return this.#program(request);
    this.sandboxManager.notice(request.containerId, request.call?.verb);
    if (request.call) this.#count(request.call);
    return undefined;
  }

  async #prepare(request: PrepareRequest): Promise<PrepareReply> {
    const { attachments, ...reply } = await this.#lookups.prepare(request);
    this.snapshotWriter.tryFlush(attachments);
    return reply;
  }

  async #program({ containerId, durationMs, status }: ProgramRequest): Promise<ProgramReply> {
    const startedAtMs = performance.now();
    const deadline = status && statusDeadline();
    const programmed = await this.sandboxManager.programNow(containerId).catch((error: unknown) => {
      this.context.log.warn(
        { container: containerId, error: describeError(error) },
        "can't program a new pod",
      );
      return false;
    });
    // The plugin will do it, and network-status is due all the same.
    if (!programmed) this.sandboxManager.notice(containerId);
    const reply = {
      programmed,
      statusProblem: deadline && (await this.#lookups.awaitStatus(status, deadline)),
    };
    if (endsAdd(reply) && Number.isFinite(durationMs))
      this.#count({ verb: 'ADD', failed: false, durationMs: durationMs + performance.now() - startedAtMs });
    return reply;
  }

  #count({ verb, failed, durationMs }: NonNullable<NotifyRequest['call']>): void {
    this.#duration.observe({ verb }, durationMs / 1000);
    if (failed) this.#failures.inc({ verb });
  }
}
