/** A frozen or killed agent's Lease holds for a while yet, so only a renewal shows that it outlived a change. */
import { setTimeout } from 'node:timers/promises';
import type { KubeClient } from '../../kube/client';
import { keyOf, type Service } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { agentLeaseName } from '../../model/api/agent-lease';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import { RENEWAL_SECONDS } from '../cluster/daemons';
import type { ClusterFacts } from '../cluster/facts';

export const LAST_CHANGE = "whether the client has the Service's last change";

/** The API server keeps the time of a write in whole seconds. */
const TIME_RESOLUTION_MS = 1000;
const MAX_WAIT_MS = RENEWAL_SECONDS * 1000 + 2 * TIME_RESOLUTION_MS;
const POLL_MS = 250;

/** A time by which the Service and its slices were as they are now. */
export function lastChangeMs(service: Service, { slices }: ClusterFacts): number {
  return [service, ...(slices.get(keyOf(service.metadata)) ?? [])]
    .flatMap(({ metadata }) => [
      metadata.creationTimestamp,
      ...(metadata.managedFields ?? []).map(({ time }) => time),
    ])
    .reduce((last, time) => (time ? Math.max(last, Date.parse(time) + TIME_RESOLUTION_MS) : last), 0);
}

export function renewedSince(renewTime: string | undefined, sinceMs: number): boolean {
  return Date.parse(renewTime ?? '') >= sinceMs;
}

/** Resolves once the node's agent has renewed its Lease since then, or should have. */
export async function waitForRenewal(client: KubeClient, node: string, sinceMs: number): Promise<void> {
  const target = { namespace: SYSTEM_NAMESPACE, name: agentLeaseName(node) };
  for (const deadlineMs = performance.now() + MAX_WAIT_MS; performance.now() < deadlineMs;) {
    const lease = await client.get(Resources.leases, target);
    if (!lease?.spec?.holderIdentity || renewedSince(lease.spec.renewTime, sinceMs)) return;
    await setTimeout(POLL_MS);
  }
}
