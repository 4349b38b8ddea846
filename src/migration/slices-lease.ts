import type { Daemon } from '../kube/daemon';
import { Informer } from '../kube/informer';
import { runTogether, untilAborted } from '../kube/loops';
import { keyOf, type Lease } from '../kube/objects';
import { Resources } from '../kube/resources';
import { describeProblem, type Problem } from '../model/problem';

const LEASE = { namespace: 'kube-system', name: 'multus-service-controller' };
const DEFAULT_LEASE_SECONDS = 15;

const STILL_RUNNING: Problem = {
  reason: 'MultusServiceRunning',
  cause: `multus-service's controller still renews the Lease ${keyOf(LEASE)}, so its EndpointSlices stay`,
  cure: 'Delete its Deployment, and Byway then removes them',
};

type LeaseSpec = NonNullable<Lease['spec']>;

/** Follows the Lease of multus-service's controller, which puts its slices back for as long as it runs. */
export class MultusServiceLease {
  readonly #startedAtMs = Date.now();
  /** On our own clock. */
  #expiresAtMs = Infinity;
  #isRenewed = false;

  constructor(
    private readonly daemon: Daemon,
    private readonly onChange: () => void,
  ) {}

  /** How long that controller may still hold it. Infinite until the Lease has been read. */
  get remainingMs(): number {
    return this.#expiresAtMs - performance.now();
  }

  /** A Lease outlives its holder, so only a renewal proves that the controller runs. */
  get problem(): Problem | undefined {
    return this.#isRenewed && this.remainingMs > 0 ? STILL_RUNNING : undefined;
  }

  async watch(signal: AbortSignal): Promise<void> {
    const leases = new Informer(this.daemon, {
      resource: Resources.leases,
      namespace: LEASE.namespace,
      fieldSelector: `metadata.name=${LEASE.name}`,
      trim: ({ spec }) => (spec?.holderIdentity ? spec : undefined),
    });
    leases.onChange((before, after) => this.#update(before, after));
    await runTogether(signal, [
      (watching) => leases.run(watching),
      async (watching) => {
        await untilAborted(watching, leases.synced);
        if (!watching.aborted && leases.size === 0) this.#update(undefined, undefined);
      },
    ]);
    this.#expiresAtMs = Infinity;
    this.#isRenewed = false;
  }

  #update(before: LeaseSpec | undefined, after: LeaseSpec | undefined): void {
    const durationMs = after ? (after.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000 : 0;
    // The watch may start after a renewal. Its holder's clock then decides the warning, but never a deletion.
    const isRecent =
      Date.parse(after?.renewTime ?? '') > Math.max(this.#startedAtMs, Date.now() - durationMs);
    const isRenewed = after !== undefined && (before !== undefined || isRecent);
    if (isRenewed && !this.#isRenewed) this.daemon.log.warn(describeProblem(STILL_RUNNING));
    this.#expiresAtMs = performance.now() + durationMs;
    this.#isRenewed = isRenewed;
    this.onChange();
  }
}
