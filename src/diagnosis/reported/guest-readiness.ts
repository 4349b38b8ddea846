import type { ReporterRecord } from '../../model/api/reporter-records';
import type { InstanceInfo } from '../objects/instance';
import type { PodInfo } from '../objects/pod';

/** How long a guest that migrates counts as ready without proof, besides its readiness probe's initial delay. */
export const MIGRATION_GRACE_MS = 60_000;

/** A VirtualMachineInstance with its launcher pods: two while it migrates. */
export interface Guest {
  readonly instance: InstanceInfo;
  readonly launchers: readonly PodInfo[];
  /** The one that runs it. */
  readonly active: PodInfo;
}

export type GuestReadiness = Omit<ReporterRecord, 'addresses'> & {
  readonly ready: boolean;
  readonly expiresAtMs?: number;
};

/** Pods and instances come by different watches, so any of the three signs may be the only one. */
export function isMigrating(
  { instance, launchers, active }: Guest,
  record: ReporterRecord | undefined,
): boolean {
  return instance.migrating || launchers.length > 1 || (record?.readyIn ?? active.uid) !== active.uid;
}

/**
 * KubeVirt copies the instance's readiness from the launcher on `status.nodeName`. The source's ends as the guest
 * leaves, and the target's begins only once it has been probed, so a healthy guest reads as unready in between.
 */
export function readinessOf(guest: Guest, record: ReporterRecord | undefined, nowMs: number): GuestReadiness {
  const { instance, launchers, active } = guest;
  if (instance.state !== 'running') return { ready: false };
  // KubeVirt calls a guest unready once its launcher terminates, though it still serves.
  if (active.ready && (!instance.unready || active.terminating)) return { ready: true, readyIn: active.uid };

  const readyIn = record?.readyIn ?? launchers.find(({ ready }) => ready && !instance.unready)?.uid;
  if (readyIn === undefined || !isMigrating(guest, record)) return { ready: false };
  const unreadySinceMs = record?.unreadySinceMs ?? nowMs;
  const expiresAtMs = unreadySinceMs + MIGRATION_GRACE_MS + (active.launcher?.probeDelayMs ?? 0);
  const ready = nowMs < expiresAtMs;
  return { ready, readyIn, unreadySinceMs, expiresAtMs: ready ? expiresAtMs : undefined };
}
