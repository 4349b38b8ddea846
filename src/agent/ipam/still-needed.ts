/** Whether a pod may still use its addresses. They are released only on proof that it can't. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { keyOf } from '../../kube/objects';
import { hasAddressOnLink } from '../../sandbox/address-on-link';
import { presenceOf } from '../../sandbox/netns-presence';
import type { AddressRecord } from '../../state/address-records';
import { readAllRecords } from '../../state/records';
import type { AgentContext } from '../context';
import type { LocalPod } from '../view/local-pod';

/** `sandbox`: the pod is on its way out, or unknown to the API, and its sandbox may still have them. */
export type Need = 'pod' | 'sandbox' | 'none';

export async function needOf(context: AgentContext, record: AddressRecord): Promise<Need> {
  const pod = localPodOf(context, record);
  // Without a sandbox to look at, only the kubelet can tell that a terminating pod has stopped.
  if (pod && !(record.sandbox ? pod.ending : pod.finished)) return 'pod';
  return (await hasSandbox(context, record)) ? 'sandbox' : 'none';
}

export function localPodOf(
  { caches }: AgentContext,
  { pod: reference, uid }: AddressRecord,
): LocalPod | undefined {
  const pod = reference && caches.pods.get(keyOf(reference));
  return pod?.runtimeUid === uid ? pod : undefined;
}

async function hasSandbox({ layout, hostRoot }: AgentContext, record: AddressRecord): Promise<boolean> {
  const { sandbox, uid } = record;
  if (sandbox?.deleted) return hasAddressOnLink(record, hostRoot);
  // Its DEL was lost. The agent itself keeps the namespace alive for a moment, until its records are collected.
  if (sandbox)
    return (
      (await presenceOf(sandbox, hostRoot)) !== 'gone' ||
      existsSync(join(layout.records, sandbox.containerId))
    );
  return readAllRecords(layout).records.some(({ containerId, pod }) => [containerId, pod?.uid].includes(uid));
}
