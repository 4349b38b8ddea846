import { createHash, randomBytes } from 'node:crypto';
import type { Draft, ObjectMeta, Pod, PodDisruptionBudget } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { splitAttachmentName, type AttachmentName } from '../../model/npwg/attachment-name';
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import { GatewayAnnotation } from '../../model/api/metadata-keys';
import { Annotation, GATEWAY_NAMESPACE, Label } from '../../model/api/names';
import type { CachedBalancer } from '../caches/custom-resources';

const MAX_AVOIDED_NODES = 64;

export function revisionOf(spec: Pod['spec']): string {
  return createHash('sha256').update(JSON.stringify(spec)).digest('hex').slice(0, 16);
}

interface GatewayDraftOptions {
  readonly ips: readonly string[];
  readonly speaksBgp: boolean;
  /** They are no part of its revision. */
  readonly avoidedNodes: readonly string[];
}

export function draftGateway(
  balancer: CachedBalancer,
  spec: Pod['spec'],
  { ips, speaksBgp, avoidedNodes }: GatewayDraftOptions,
): Draft<Pod> {
  const attachment = splitAttachmentName(balancer.status.network as AttachmentName);
  const isStatic = ips.length > 0;
  const annotations = {
    [Annotation.Networks]: JSON.stringify([
      { ...attachment, interface: GATEWAY_INTERFACE, ...(isStatic && { ips }) },
    ]),
    [GatewayAnnotation.Revision]: revisionOf(spec),
    ...(isStatic && { [GatewayAnnotation.Addresses]: ips.join() }),
  };
  const name = `${balancer.name}-${randomBytes(3).toString('hex')}`;
  const metadata = belongingTo(balancer);
  const labels = { ...metadata.labels, ...(speaksBgp && { [Label.Announcer]: 'bgp' }) };
  return {
    metadata: { ...metadata, name, labels, annotations },
    spec: spec && avoiding(spec, avoidedNodes),
  };
}

/** Puts `*` for the random part of the names that `draftGateway` gives. */
export function withoutGatewayNames(text: string, { name }: CachedBalancer): string {
  return text.replace(/[a-z0-9.-]+-[0-9a-f]{6}\b/g, (word) =>
    word.slice(0, -7) === name ? `${name}-*` : word,
  );
}

/** Only a preference: where there is no other node, the pod waits on one of these for its link. */
function avoiding(spec: NonNullable<Pod['spec']>, nodes: readonly string[]): Pod['spec'] {
  if (nodes.length === 0) return spec;
  // A field's requirement takes one value.
  const matchFields = [...new Set(nodes)]
    .slice(0, MAX_AVOIDED_NODES)
    .map((node) => ({ key: 'metadata.name', operator: 'NotIn', values: [node] }));
  const nodeAffinity = {
    preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: { matchFields } }],
  };
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity } };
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
}: CachedBalancer): Pick<ObjectMeta, 'namespace' | 'labels' | 'ownerReferences'> {
  const { apiVersion, kind } = Resources.balancers;
  return {
    namespace: GATEWAY_NAMESPACE,
    labels: { [Label.Balancer]: name },
    // Without a controller, "kubectl drain" refuses to evict a pod.
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
}
