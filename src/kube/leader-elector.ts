import { CONTROLLER_PROBLEM } from '../model/api/agent-lease';
import { describeError } from '../model/errors';
import type { Logger } from '../telemetry/log';
import { isApiError } from './api-error';
import type { KubeClient } from './client';
import { pause, runTogether, type Loop } from './loops';
import type { Draft, Lease, ObjectName } from './objects';
import { Resources } from './resources';

export interface ElectionTiming {
  /** How long others wait, after the last renewal that they saw, before they take over. */
  readonly leaseSeconds: number;
  /** How long the leader carries on without a renewal. The rest of the lease is the safety margin. */
  readonly renewDeadlineMs: number;
  readonly retryMs: number;
}

export interface ElectorOptions {
  readonly lease: ObjectName;
  readonly identity: string;
  readonly timing?: ElectionTiming;
  /** What keeps us from being current, which each renewal puts on the Lease. */
  readonly problem?: () => string | undefined;
}

const TIMING: ElectionTiming = { leaseSeconds: 15, renewDeadlineMs: 10_000, retryMs: 2_000 };

/** The present, with the six decimal places that a Lease's times must have. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** Leader election on a Lease. Expiry is judged on our own monotonic clock, so nodes' clocks needn't agree. */
export class LeaderElector {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #options: ElectorOptions;
  readonly #timing: ElectionTiming;
  #observed = { resourceVersion: '', atMs: 0 };

  constructor({ client, log }: { client: KubeClient; log: Logger }, options: ElectorOptions) {
    this.#client = client;
    this.#log = log.child({ lease: options.lease.name, identity: options.identity });
    this.#options = options;
    this.#timing = options.timing ?? TIMING;
  }

  /** Runs `lead` for each term that we win, and releases the Lease only after `lead` has ended. */
  async run(lead: Loop, signal: AbortSignal): Promise<void> {
    try {
      while (!signal.aborted) {
        const startedAtMs = performance.now();
        if ((await this.#tryAcquireOrRenew(this.#timing.renewDeadlineMs, signal)) === 'held')
          await this.#lead(lead, startedAtMs, signal);
        await pause(this.#timing.retryMs / 2, signal);
      }
    } finally {
      await this.#release();
    }
  }

  async #lead(lead: Loop, acquiredAtMs: number, signal: AbortSignal): Promise<void> {
    this.#log.info('became the leader');
    const lost = new AbortController();
    const renew: Loop = async (term) => {
      await this.#renewUntilLost(acquiredAtMs, term);
      if (!term.aborted) this.#log.warn('lost the leadership');
      lost.abort();
    };
    await runTogether(AbortSignal.any([signal, lost.signal]), [lead, renew]);
  }

  async #renewUntilLost(acquiredAtMs: number, signal: AbortSignal): Promise<void> {
    const { renewDeadlineMs, retryMs } = this.#timing;
    for (let deadlineMs = acquiredAtMs + renewDeadlineMs; ;) {
      await pause(Math.max(0, Math.min(retryMs, deadlineMs - performance.now())), signal);
      const startedAtMs = performance.now();
      if (signal.aborted || startedAtMs >= deadlineMs) return;
      const outcome = await this.#tryAcquireOrRenew(deadlineMs - startedAtMs, signal);
      if (outcome === 'taken') return;
      if (outcome === 'held') deadlineMs = startedAtMs + renewDeadlineMs;
    }
  }

  async #tryAcquireOrRenew(withinMs: number, signal: AbortSignal): Promise<'held' | 'taken' | 'unknown'> {
    const { lease: name, identity } = this.#options;
    // AbortSignal.any would leave a trace of every renewal on the long-lived signal.
    const attempt = new AbortController();
    const abort = (): void => attempt.abort();
    const timer = setTimeout(abort, withinMs);
    signal.addEventListener('abort', abort);
    try {
      const lease = await this.#client.get(Resources.leases, name, attempt.signal);
      const ours = lease?.spec?.holderIdentity === identity;
      if (lease && !ours && this.#isLive(lease)) return 'taken';
      const renewTime = microTime();
      const term = ours
        ? lease.spec
        : { acquireTime: renewTime, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 };
      const spec = {
        ...term,
        holderIdentity: identity,
        leaseDurationSeconds: this.#timing.leaseSeconds,
        renewTime,
      };
      const metadata = this.#withProblem(lease?.metadata ?? name);
      if (lease) await this.#client.replace(Resources.leases, { ...lease, metadata, spec }, attempt.signal);
      else await this.#client.create(Resources.leases, { metadata, spec }, attempt.signal);
      return 'held';
    } catch (error) {
      if (!signal.aborted && !isApiError(error, 409))
        this.#log.warn({ error: describeError(error) }, 'cannot claim the Lease');
      return 'unknown';
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }

  #withProblem(metadata: Draft<Lease>['metadata']): Draft<Lease>['metadata'] {
    const others = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== CONTROLLER_PROBLEM);
    const problem = this.#options.problem?.();
    const annotations = { ...Object.fromEntries(others), ...(problem && { [CONTROLLER_PROBLEM]: problem }) };
    return { ...metadata, annotations };
  }

  #isLive({ metadata: { resourceVersion }, spec }: Lease): boolean {
    if (resourceVersion !== this.#observed.resourceVersion)
      this.#observed = { resourceVersion, atMs: performance.now() };
    const durationMs = (spec?.leaseDurationSeconds ?? this.#timing.leaseSeconds) * 1000;
    return Boolean(spec?.holderIdentity) && performance.now() < this.#observed.atMs + durationMs;
  }

  async #release(): Promise<void> {
    const signal = AbortSignal.timeout(TIMING.retryMs);
    // A renewal that we abandoned may still land between the read and the write.
    for (let conflict = true; conflict;) {
      try {
        const lease = await this.#client.get(Resources.leases, this.#options.lease, signal);
        if (lease?.spec?.holderIdentity !== this.#options.identity) return;
        await this.#client.replace(
          Resources.leases,
          { ...lease, spec: { ...lease.spec, holderIdentity: '' } },
          signal,
        );
        return;
      } catch (error) {
        conflict = isApiError(error, 409);
        if (!conflict) this.#log.warn({ error: describeError(error) }, 'cannot release the Lease');
      }
    }
  }
}
