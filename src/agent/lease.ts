import { version } from '../../package.json';
import { microTime } from '../kube/leader-elector';
import { pause } from '../kube/loops';
import type { ObjectMeta } from '../kube/objects';
import { Resources } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import { AGENT_LEASE_SECONDS, agentLeaseName, AgentReport } from '../model/api/agent-lease';
import { Annotation, SYSTEM_NAMESPACE } from '../model/api/names';
import { describeError } from '../model/errors';
import type { AgentContext } from './context';
import type { SandboxManager } from './pods/sandbox-manager';
import type { SnapshotWriter } from './view/snapshot-writer';

const RENEW_MS = (AGENT_LEASE_SECONDS * 1000) / 4;
const RELEASE_MS = 1000;
const STARTUP_CHECK_MS = 500;
/** Keeps the Lease far below the limit on annotations, whatever there is to say. */
const MAX_SENTENCES = 32;
const MAX_SENTENCE_LENGTH = 1024;

/** Renews the agent's Lease, from which `byway status` tells whether this node is current. */
export class LeaseWriter {
  readonly #queue: WorkQueue;
  readonly #reports = new Map<string, string | undefined>();
  readonly #warnings = new Map<string, string>();
  readonly #problems = new Map<string, string>();
  #isSynced = false;

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly snapshotWriter: SnapshotWriter,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'lease',
      concurrency: 1,
      backoff: { firstMs: 200, maxMs: RENEW_MS },
    });
    context.caches.onProblemChange(() => this.#queue.add('lease'));
    snapshotWriter.onProblemChange(() => this.#queue.add('lease'));
  }

  /** Sets one more annotation, or with `undefined` removes it. A change is written at once. */
  report(annotation: string, value: string | undefined): void {
    if (this.#reports.get(annotation) === value) return;
    this.#reports.set(annotation, value);
    this.#queue.add('lease');
  }

  /** Says that a setting of this node has no effect, in whole sentences with the cure. `undefined` takes it back. */
  setWarning(key: string, sentence: string | undefined): void {
    this.#set(this.#warnings, key, sentence);
  }

  /** Says why the node is not current, in words that follow "The agent reports that". `undefined` takes it back. */
  setProblem(key: string, reason: string | undefined): void {
    this.#set(this.#problems, key, reason);
  }

  /** For the time before `run`. An agent that can't fill its caches says why, where it would seem to be down. */
  async reportUntilSynced(signal: AbortSignal): Promise<void> {
    const { caches, log } = this.context;
    let dueAtMs = 0;
    while (!this.#isSynced && !signal.aborted) {
      if (caches.problem !== undefined && performance.now() >= dueAtMs) {
        dueAtMs = performance.now() + RENEW_MS;
        await this.#reportStartup(caches.problem, signal).catch((error: unknown) =>
          log.warn({ error: describeError(error) }, "can't renew the Lease"),
        );
        // The caches may have synced meanwhile, and this write have overtaken that news.
        this.#queue.add('lease');
      }
      await pause(STARTUP_CHECK_MS, signal);
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#isSynced = true;
    this.#queue.add('lease');
    await this.#queue.run((_key, running) => this.#renew(running), signal);
    const { client, log } = this.context;
    // The reports stay: gateways run on without us.
    await client
      .patch(Resources.leases, this.#lease, { spec: { holderIdentity: '' } }, AbortSignal.timeout(RELEASE_MS))
      .catch((error: unknown) => log.debug({ error: describeError(error) }, 'the Lease is left to expire'));
  }

  get #lease(): { namespace: string; name: string } {
    return { namespace: SYSTEM_NAMESPACE, name: agentLeaseName(this.context.nodeName) };
  }

  #set(texts: Map<string, string>, key: string, text: string | undefined): void {
    if (texts.get(key) === text) return;
    if (text === undefined) texts.delete(key);
    else texts.set(key, text);
    this.#queue.add('lease');
  }

  async #reportStartup(problem: string, signal: AbortSignal): Promise<void> {
    const earlier = await this.context.client.get(Resources.leases, this.#lease, signal);
    const gateways = earlier?.metadata.annotations?.[Annotation.Gateways];
    await this.#write(
      { [Annotation.Gateways]: gateways },
      [problem],
      signal,
      earlier?.metadata.ownerReferences,
    );
  }

  async #renew(signal: AbortSignal): Promise<void> {
    const { caches } = this.context;
    const reports = { [AgentReport.Pods]: String(this.sandboxManager.sandboxes().length) };
    await this.#write(
      reports,
      [caches.problem, this.snapshotWriter.problem, this.sandboxManager.problem],
      signal,
    );
    if (caches.isHealthy) this.snapshotWriter.confirm();
    this.#queue.addAfter('lease', RENEW_MS);
  }

  async #write(
    more: Readonly<Record<string, string | undefined>>,
    reasons: readonly (string | undefined)[],
    signal: AbortSignal,
    earlierOwners?: ObjectMeta['ownerReferences'],
  ): Promise<void> {
    const { client, caches, nodeName, dataplane } = this.context;
    const node = caches.nodes.get(nodeName);
    const problems = bounded([...reasons, ...this.#problems.values()]);
    const warnings = bounded([...this.#warnings.values()].sort());
    const reports = {
      [AgentReport.Version]: version,
      [AgentReport.Backend]: dataplane.name,
      [AgentReport.Problem]: problems.length > 0 ? problems.join(', and that ') : undefined,
      [AgentReport.Warnings]: warnings.length > 0 ? JSON.stringify(warnings) : undefined,
      ...more,
      ...Object.fromEntries(this.#reports),
    };
    const metadata = {
      ...this.#lease,
      annotations: Object.fromEntries(
        Object.entries(reports).filter((entry): entry is [string, string] => entry[1] !== undefined),
      ),
      ownerReferences: node
        ? [{ apiVersion: 'v1', kind: 'Node', name: nodeName, uid: node.uid }]
        : earlierOwners,
    };
    const spec = {
      holderIdentity: nodeName,
      leaseDurationSeconds: AGENT_LEASE_SECONDS,
      renewTime: microTime(),
    };
    await client.apply(Resources.leases, { metadata, spec }, signal);
  }
}

function bounded(texts: readonly (string | undefined)[]): string[] {
  const distinct = new Set(texts.flatMap((text) => text?.slice(0, MAX_SENTENCE_LENGTH) ?? []));
  return [...distinct].slice(0, MAX_SENTENCES);
}
