import type { Gauge } from 'prom-client';
import { printable } from '../model/problem';
import type { Daemon } from './daemon';
import { Informer, type InformerOptions } from './informer';
import { pause, runTogether } from './loops';
import type { KubeObject } from './objects';

const CHECK_MS = 1000;

type GroupedInformer = Pick<Informer<object>, 'run' | 'synced' | 'health'>;

/** A daemon's informers, which run together and are waited for together. */
export class InformerGroup {
  readonly #informers = new Map<GroupedInformer, string>();
  readonly #handlers: (() => void)[] = [];
  readonly #behind: Gauge<'resource'>;
  #problem: string | undefined;

  constructor(private readonly daemon: Daemon) {
    const help = "Whether this resource's cache has stopped following the API server.";
    this.#behind = daemon.metrics.gauge('watch_behind', help, ['resource']);
  }

  /** Which caches have stopped following the API server, and why. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Whether every informer's last attempt succeeded. */
  get isHealthy(): boolean {
    return this.#problem === undefined && ![...this.#informers.keys()].some((each) => each.health.isFailing);
  }

  onProblemChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** Adds an informer. Call it before `run`. */
  watch<T extends object, Raw extends KubeObject>(options: InformerOptions<Raw, T>): Informer<T, Raw> {
    const informer = new Informer(this.daemon, options);
    this.#informers.set(informer, options.resource.plural);
    return informer;
  }

  async synced(): Promise<void> {
    await Promise.all([...this.#informers.keys()].map((informer) => informer.synced));
  }

  run(signal: AbortSignal): Promise<void> {
    const loops = [...this.#informers.keys()].map((informer) => informer.run.bind(informer));
    return runTogether(signal, [...loops, (running) => this.#monitor(running)]);
  }

  async #monitor(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.#check();
      await pause(CHECK_MS, signal);
    }
  }

  #check(): void {
    const causes = new Map<string, string>();
    for (const [{ health }, resource] of this.#informers) {
      const cause = health.problem();
      if (cause !== undefined) causes.set(resource, cause);
    }
    for (const resource of this.#informers.values()) this.#behind.set({ resource }, +causes.has(resource));

    const [cause] = causes.values();
    const problem = cause && printable(`it can't follow ${[...causes.keys()].join(', ')}: ${cause}`);
    if (problem === this.#problem) return;
    if (problem === undefined) this.daemon.log.info('caches follow the API server again');
    else if (this.#problem === undefined) this.daemon.log.error({ problem }, 'caches are behind');
    this.#problem = problem;
    for (const handler of this.#handlers) handler();
  }
}
