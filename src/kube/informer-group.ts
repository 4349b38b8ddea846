import type { Daemon } from './daemon';
import { Informer, type InformerOptions } from './informer';
import { runTogether } from './loops';
import type { KubeObject } from './objects';

/** A daemon's informers, which run together and are waited for together. */
export class InformerGroup {
  readonly #informers: Pick<Informer<object>, 'run' | 'synced'>[] = [];

  constructor(private readonly daemon: Daemon) {}

  /** Adds an informer. Call it before `run`. */
  watch<T extends object, Raw extends KubeObject>(options: InformerOptions<Raw, T>): Informer<T, Raw> {
    const informer = new Informer(this.daemon, options);
    this.#informers.push(informer);
    return informer;
  }

  async synced(): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.synced));
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(
      signal,
      this.#informers.map((informer) => informer.run.bind(informer)),
    );
  }
}
