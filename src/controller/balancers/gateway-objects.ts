import { createHash, randomBytes } from 'node:crypto';
import type { Draft, Metadata, Pod, PodDisruptionBudget } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { splitAttachmentName, type AttachmentName } from '../../model/attachment-name';
import { GATEWAY_INTERFACE } from '../../model/balancer';
import { Annotation, GATEWAY_NAMESPACE, Label } from '../../model/names';
import type { CachedBalancer } from '../caches/custom';

export const REVISION = 'byway.dev/revision';
export const STATIC_ADDRESSES = 'byway.dev/addresses';

export function revisionOf(spec: Pod['spec']): string {
  return createHash('sha256').update(JSON.stringify(spec)).digest('hex').slice(0, 16);
}

export function draftGateway(
  balancer: CachedBalancer,
  spec: Pod['spec'],
  ips: readonly string[],
): Draft<Pod> {
  const attachment = splitAttachmentName(balancer.status.network as AttachmentName);
  const isStatic = ips.length > 0;
  const annotations = {
    [Annotation.Networks]: JSON.stringify([
      { ...attachment, interface: GATEWAY_INTERFACE, ...(isStatic && { ips }) },
    ]),
    [REVISION]: revisionOf(spec),
    ...(isStatic && { [STATIC_ADDRESSES]: ips.join() }),
  };
  const name = `${balancer.name}-${randomBytes(3).toString('hex')}`;
  return { metadata: { ...belongingTo(balancer), name, annotations }, spec };
}

/** A single gateway has nothing to hand over to, and mustn't block a drain for ever. */
export function minAvailableOf(replicas: number): number {
  return Math.min(1, replicas - 1);
}

export function draftBudget(balancer: CachedBalancer, replicas: number): Draft<PodDisruptionBudget> {
  return {
    metadata: { ...belongingTo(balancer), name: balancer.name },
    spec: {
      minAvailable: minAvailableOf(replicas),
      unhealthyPodEvictionPolicy: 'AlwaysAllow',
      selector: { matchLabels: { [Label.Balancer]: balancer.name } },
    },
  };
}

function belongingTo({
  name,
  uid,
}: CachedBalancer): Pick<Metadata, 'namespace' | 'labels' | 'ownerReferences'> {
  const { apiVersion, kind } = Resources.balancers;
  return {
    namespace: GATEWAY_NAMESPACE,
    labels: { [Label.Balancer]: name },
    // Without a controller, "kubectl drain" refuses to evict a pod.
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
}
