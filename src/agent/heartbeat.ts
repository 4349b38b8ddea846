import { version } from '../../package.json';
import { microTime } from '../kube/elector';
import { Resources } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import { AGENT_LEASE_SECONDS, agentLeaseName, AgentReport } from '../model/agent-lease';
import { describeError } from '../model/errors';
import { SYSTEM_NAMESPACE } from '../model/names';
import type { AgentContext } from './context';
import type { Fleet } from './fleet';
import type { Publisher } from './publisher';

const RENEW_MS = (AGENT_LEASE_SECONDS * 1000) / 4;
const RELEASE_MS = 1000;
/** Keeps the Lease far below the limit on annotations, whatever there is to say. */
const MAX_SENTENCES = 32;
const MAX_SENTENCE_LENGTH = 1024;

/** Renews the agent's Lease, from which `byway status` tells whether this node is current. */
export class Heartbeat {
  readonly #queue: WorkQueue;
  readonly #reports = new Map<string, string | undefined>();
  readonly #warnings = new Map<string, string>();
  readonly #problems = new Map<string, string>();

  constructor(
    private readonly context: AgentContext,
    private readonly fleet: Fleet,
    private readonly publisher: Publisher,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'lease',
      concurrency: 1,
      backoff: { firstMs: 200, maxMs: RENEW_MS },
    });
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

  async run(signal: AbortSignal): Promise<void> {
    this.#queue.add('lease');
    await this.#queue.run((_key, running) => this.#renew(running), signal);
    const { client, nodeName, log } = this.context;
    const lease = { namespace: SYSTEM_NAMESPACE, name: agentLeaseName(nodeName) };
    // The reports stay: gateways run on without us.
    await client
      .patch(Resources.leases, lease, { spec: { holderIdentity: '' } }, AbortSignal.timeout(RELEASE_MS))
      .catch((error: unknown) => log.debug({ error: describeError(error) }, 'the Lease is left to expire'));
  }

  #set(texts: Map<string, string>, key: string, text: string | undefined): void {
    if (texts.get(key) === text) return;
    if (text === undefined) texts.delete(key);
    else texts.set(key, text);
    this.#queue.add('lease');
  }

  async #renew(signal: AbortSignal): Promise<void> {
    const { client, caches, nodeName, backend } = this.context;
    const node = caches.nodes.get(nodeName);
    const problems = bounded([...this.#problems.values(), this.publisher.problem, this.fleet.problem]);
    const warnings = bounded([...this.#warnings.values()].sort());
    const reports = {
      [AgentReport.Version]: version,
      [AgentReport.Backend]: backend.name,
      [AgentReport.Pods]: String(this.fleet.sandboxes().length),
      [AgentReport.Problem]: problems.length > 0 ? problems.join(', and that ') : undefined,
      [AgentReport.Warnings]: warnings.length > 0 ? JSON.stringify(warnings) : undefined,
      ...Object.fromEntries(this.#reports),
    };
    const metadata = {
      namespace: SYSTEM_NAMESPACE,
      name: agentLeaseName(nodeName),
      annotations: Object.fromEntries(
        Object.entries(reports).filter((entry): entry is [string, string] => entry[1] !== undefined),
      ),
      ownerReferences: node && [{ apiVersion: 'v1', kind: 'Node', name: nodeName, uid: node.uid }],
    };
    const spec = {
      holderIdentity: nodeName,
      leaseDurationSeconds: AGENT_LEASE_SECONDS,
      renewTime: microTime(),
    };
    await client.apply(Resources.leases, { metadata, spec }, signal);
    this.publisher.confirm();
    this.#queue.addAfter('lease', RENEW_MS);
  }
}

function bounded(texts: readonly (string | undefined)[]): string[] {
  const distinct = new Set(texts.flatMap((text) => text?.slice(0, MAX_SENTENCE_LENGTH) ?? []));
  return [...distinct].slice(0, MAX_SENTENCES);
}
