import { isApiError } from '../../kube/api-error';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { isDnsSubdomain } from '../../model/net/dns-name';
import type { ControllerContext } from '../context';

const PRESENT_MS = 60_000;

/**
 * Finds out which of Ingresses' Secrets are missing. RBAC has no right to learn that without the contents,
 * but a dry run of creating one fails if it exists, and the chart's admission policy allows us no other.
 */
export class SecretCheck {
  readonly #queue: WorkQueue;
  /** By namespace, then by name: whether it was missing when last asked for. */
  readonly #missing = new Map<string, Map<string, boolean>>();

  constructor(
    private readonly context: ControllerContext,
    private readonly onChange: (namespace: string) => void,
  ) {
    this.#queue = new WorkQueue(context, { name: 'ingress-secrets', concurrency: 1 });
  }

  /** Replaces the namespace's Secrets that are of interest. */
  follow(namespace: string, names: readonly string[]): void {
    const known = this.#missing.get(namespace);
    for (const name of names) if (!known?.has(name)) this.#queue.add(keyOf({ namespace, name }));
    if (names.length === 0) this.#missing.delete(namespace);
    else this.#missing.set(namespace, new Map(names.map((name) => [name, known?.get(name) ?? false])));
  }

  isMissing(namespace: string, name: string): boolean {
    return this.#missing.get(namespace)?.get(name) ?? false;
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#queue.run((key) => this.#check(key, signal), signal);
    this.#missing.clear();
  }

  async #check(key: string, signal: AbortSignal): Promise<void> {
    const [namespace = '', ...rest] = key.split('/');
    const name = rest.join('/');
    if (!this.#missing.get(namespace)?.has(name)) return;
    const isMissing = !isDnsSubdomain(name) || (await this.#couldCreate(namespace, name, signal));
    const known = this.#missing.get(namespace);
    if (known?.get(name) === !isMissing) {
      known.set(name, isMissing);
      this.onChange(namespace);
    }
    // One that comes within the grace period gets no Event.
    this.#queue.addAfter(key, isMissing ? Math.max(this.context.graceMs / 2, 1000) : PRESENT_MS);
  }

  async #couldCreate(namespace: string, name: string, signal: AbortSignal): Promise<boolean> {
    try {
      await this.context.client.createDryRun(Resources.secrets, { metadata: { namespace, name } }, signal);
      return true;
    } catch (error) {
      // A quota or another's policy answers before the store does, and then there is no telling.
      if (isApiError(error, 'AlreadyExists', 400, 403, 404, 422)) return false;
      throw error;
    }
  }
}
