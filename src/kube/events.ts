import { createHash } from 'node:crypto';
import { describeProblem, type Problem } from '../model/problem';
import type { Logger } from '../telemetry/log';
import { isApiError, isNamespaceGone } from './api-error';
import type { KubeClient } from './client';
import { keyOf, type ObjectName } from './objects';
import { Resources, type Resource } from './resources';

/** The API server drops an Event an hour after its last write. Warn again this often to keep it in view. */
export const EVENT_REFRESH_MS = 30 * 60_000;
const MAX_MESSAGE_LENGTH = 1024;

/**
 * Writes one Warning for each object and problem. The Event's name is derived from both, so a restarted
 * process, a new leader and every node's agent all arrive at the same one.
 */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #component: string;
  /** When each Event was last written, oldest first. */
  readonly #writtenAtMs = new Map<string, number>();

  constructor({ client, log }: { client: KubeClient; log: Logger }, component: string) {
    this.#client = client;
    this.#log = log;
    this.#component = component;
  }

  /** Cheap to call on every sync. Rejects if the Event should be tried again. */
  async warn(
    { apiVersion, kind }: Resource,
    object: ObjectName & { readonly uid: string },
    problem: Problem,
    signal?: AbortSignal,
  ): Promise<void> {
    const { namespace, name, uid } = object;
    const identity = identityOf(uid, problem);
    this.#forgetOld();
    if (this.#writtenAtMs.has(identity)) return;

    const digest = createHash('sha256').update(identity).digest('hex').slice(0, 16);
    const metadata = {
      namespace: namespace ?? 'default',
      name: `${name.slice(0, 200).replace(/[-.]+$/, '')}.${digest}`,
    };
    const message = describeProblem(problem).slice(0, MAX_MESSAGE_LENGTH);
    const lastTimestamp = new Date().toISOString();
    const event = {
      metadata,
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type: 'Warning',
      reason: problem.reason,
      message,
      source: { component: this.#component },
      reportingComponent: this.#component,
      count: 1,
      firstTimestamp: lastTimestamp,
      lastTimestamp,
    };
    try {
      await this.#client.create(Resources.events, event, signal);
      this.#log.info({ kind, object: keyOf(object), reason: problem.reason }, message);
    } catch (error) {
      if (isApiError(error, 'AlreadyExists'))
        await this.#client.patch(Resources.events, metadata, { message, lastTimestamp }, signal);
      else if (!isNamespaceGone(error)) throw error;
    }
    this.#writtenAtMs.set(identity, performance.now());
  }

  /** For an attempt that has failed again, perhaps for another cause: the Event gets the latest. Each call writes. */
  warnAgain(
    resource: Resource,
    object: ObjectName & { readonly uid: string },
    problem: Problem,
    signal?: AbortSignal,
  ): Promise<void> {
    this.#writtenAtMs.delete(identityOf(object.uid, problem));
    return this.warn(resource, object, problem, signal);
  }

  #forgetOld(): void {
    for (const [identity, atMs] of this.#writtenAtMs) {
      if (performance.now() - atMs < EVENT_REFRESH_MS / 2) return;
      this.#writtenAtMs.delete(identity);
    }
  }
}

function identityOf(uid: string, { reason, dedupKey, cause }: Problem): string {
  return `${uid} ${reason} ${dedupKey ?? cause}`;
}
