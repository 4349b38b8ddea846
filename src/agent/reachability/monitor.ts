import { randomInt } from 'node:crypto';
import type { Counter } from 'prom-client';
import { pause } from '../../kube/loops';
import { namespaceOfKey } from '../../kube/objects';
import { NeighbourFailures } from '../../linux/neighbours/failures';
import type { Netns } from '../../linux/netns';
import { AgentReport, formatUnreachable } from '../../model/api/agent-lease';
import { describeError } from '../../model/errors';
import { familyOf, formatAddress } from '../../model/net/address';
import type { NetworkAddress } from '../../state/snapshot-format';
import type { AgentContext } from '../context';
import type { LeaseWriter } from '../lease';
import type { Sandbox } from '../pods/sandbox';
import type { SandboxManager } from '../pods/sandbox-manager';
import { readInherited } from '../view/inherited';
import { BackendIndex } from './backend-index';
import { PodNeighbours, type PodSource } from './pod-neighbours';
import { ProbeSources } from './probe-sources';
import { Suspects } from './suspects';

const ROUND_MS = 150;
const MAX_TURN = 2 ** 24;

/**
 * Takes backends that stop answering out of this node's rules. A pod's kernel that gives up on one only raises the
 * suspicion: the backend goes once it has answered none of the node's pods, and is back at its first answer to any.
 */
export class ReachabilityMonitor {
  readonly #pods = new Map<Netns, PodNeighbours>();
  readonly #synced = new Set<Sandbox>();
  readonly #suspects = new Suspects((backend, isUnreachable) => this.#publish(backend, isUnreachable));
  readonly #index: BackendIndex;
  readonly #ejections: Counter;
  #round = 1;
  #hasNews = false;
  #lastError = '';

  constructor(
    private readonly context: AgentContext,
    sandboxManager: SandboxManager,
    private readonly leaseWriter: LeaseWriter,
  ) {
    const { layout, metrics, serviceCache } = context;
    this.#index = new BackendIndex(context);
    // Before any pod is planned, or a restart would put them back in its rules.
    for (const { network, address } of readInherited(layout, ({ node }) => node?.unreachable) ?? [])
      serviceCache.unreachable.set(network, address, true, []);
    // In the next round, so that no ADD and no change waits for it.
    sandboxManager.onSync((sandbox) => this.#synced.add(sandbox));
    this.#ejections = metrics.counter(
      'backend_ejections_total',
      'Times that a backend was found not to answer.',
    );
    metrics.sampled(
      'gauge',
      'unreachable_backends',
      "Backends that don't answer this node's pods.",
      [],
      () => [[{}, serviceCache.unreachable.size]],
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const backend of this.context.serviceCache.unreachable.list()) {
      this.#suspects.inherit(backend, this.#servicesOf(backend).map(namespaceOfKey));
      this.#hasNews = true;
    }
    while (!signal.aborted) {
      for (const sandbox of this.#synced) this.#attempt(() => this.#follow(sandbox));
      this.#synced.clear();
      this.#listen();
      this.#probe();
      this.#round++;
      if (this.#hasNews)
        this.leaseWriter.report(
          AgentReport.Unreachable,
          formatUnreachable(this.context.serviceCache.unreachable.list()),
        );
      this.#hasNews = false;
      await pause(ROUND_MS, signal);
    }
  }

  #follow(sandbox: Sandbox): void {
    const { netns } = sandbox;
    if (netns === undefined) return;
    if (!this.#pods.has(netns)) {
      this.#pods.set(netns, new PodNeighbours(sandbox, netns));
      netns.onClose(() => this.#pods.delete(netns));
    }
    this.#pods.get(netns)?.shortenTimers();
  }

  #listen(): void {
    const pods = [...this.#pods.values()];
    if (!this.#suspects.isEmpty) {
      for (const backend of pods.flatMap((pod) => pod.takeAnswers(this.#round)))
        this.#suspects.noteAnswer(backend);
    }
    const isPending = NeighbourFailures.pending(pods.map(({ failures }) => failures));
    for (const pod of pods.filter((_, index) => isPending[index])) this.#attempt(() => this.#suspect(pod));
  }

  #suspect(pod: PodNeighbours): void {
    for (const backend of pod.takeFailures()) {
      if (pod.suspicions.waitMs > 0) return;
      if (this.#suspects.has(backend)) continue;
      const owners = this.#servicesOf(backend).map(namespaceOfKey);
      if (owners.length === 0) continue;
      pod.suspicions.take();
      // So that a tenant can't know whose turn it is.
      this.#suspects.add(backend, owners, randomInt(MAX_TURN));
    }
  }

  #probe(): void {
    const known = new Map<string, ProbeSources<PodSource>>();
    const podsFor = ({ network, address }: NetworkAddress): ProbeSources<PodSource> => {
      const family = familyOf(address);
      const sources =
        known.get(network + family) ??
        new ProbeSources(
          [...this.#pods.values()].flatMap((pod) => pod.sourceOn(network, family, this.#round) ?? []),
        );
      known.set(network + family, sources);
      return sources;
    };
    this.#suspects.probe(this.#round, {
      sourcesFor: (backend) => {
        const sources = podsFor(backend);
        return this.#servicesOf(backend).length > 0 && sources.canJudge(backend) ? sources : undefined;
      },
      hasPodsFor: (backend) => podsFor(backend).namespaces > 0,
      ask: (source, { address }) => this.#attempt(() => source.pod.ask(source, address)),
    });
    if (this.#suspects.isEmpty) for (const pod of this.#pods.values()) pod.stopProbing();
  }

  #servicesOf({ network, address }: NetworkAddress): readonly string[] {
    return this.#index.servicesAt(network, address);
  }

  #publish(backend: NetworkAddress, isUnreachable: boolean): void {
    const { network, address } = backend;
    const { log, serviceCache } = this.context;
    const services = this.#servicesOf(backend);
    serviceCache.unreachable.set(network, address, isUnreachable, services);
    this.#hasNews = true;
    const fields = { network, address: formatAddress(address), service: services[0] };
    if (isUnreachable) {
      this.#ejections.inc();
      log.warn(fields, "a backend doesn't answer");
    } else log.info(fields, 'a backend is no longer avoided');
  }

  /** Says whether it worked. */
  #attempt(work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      const text = describeError(error);
      if (text !== this.#lastError) this.context.log.warn({ error: text }, "can't watch a pod's neighbours");
      this.#lastError = text;
      return false;
    }
  }
}
