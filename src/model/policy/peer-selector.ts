import { Label } from '../api/names';
import { type Labels, matches, type Selector, selectsNamespace } from '../selector';

/** Some pods that a rule allows. The controller publishes their addresses under `id`, which equal selectors share. */
export interface PeerSelector {
  readonly id: string;
  /** One namespace by its name, or those that match. */
  readonly namespaces: string | Selector;
  readonly pods: Selector;
  /** Its policy is for several attachments, and a pod's address on one of them counts on all. */
  readonly across?: true;
}

export const ALL_PODS: PeerSelector = { id: 'all', namespaces: [], pods: [] };

export const DMZ_PODS: PeerSelector = {
  id: 'dmz',
  namespaces: [{ key: Label.Dmz, operator: 'In', values: ['true'] }],
  pods: [],
};

export function podsOfNamespace(namespace: string): PeerSelector {
  return { id: `namespace/${namespace}`, namespaces: namespace, pods: [] };
}

/** `namespaceLabels` are absent for a namespace that is unknown. */
export function selectsPeer(
  { namespaces, pods }: PeerSelector,
  pod: { readonly namespace: string; readonly labels: Labels },
  namespaceLabels: Labels | undefined,
): boolean {
  const isInNamespace =
    typeof namespaces === 'string'
      ? namespaces === pod.namespace
      : selectsNamespace(namespaces, namespaceLabels);
  return isInNamespace && matches(pods, pod.labels);
}
