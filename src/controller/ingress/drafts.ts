import type { Draft, KubeObject, ObjectMeta } from '../../kube/objects';
import { Resources, type Resource } from '../../kube/resources';
import { INGRESS_PROXY_ROLE, Label } from '../../model/api/names';
import type { Labels } from '../../model/selector';

/** An object that should exist for some Ingresses. */
export interface ProxyObject {
  readonly resource: Resource;
  readonly draft: Draft<KubeObject>;
  /** On a copy: the names of the Services that it leads to. */
  readonly backends?: readonly string[];
  /** On a Service that copies lead to. */
  readonly isBackend?: true;
  /** On such a Service, if it answers nothing until a controller has written its slices. */
  readonly needsSlices?: true;
}

export interface ProxyScope {
  readonly namespace: string;
  readonly group: string;
  /** The proxies' ClusterRole owns everything, so that it all goes when the chart turns Ingress off. */
  readonly roleUid: string;
}

export function proxyObject<T extends KubeObject>(
  resource: Resource<T>,
  { namespace, group, roleUid }: ProxyScope,
  { name = group, labels, annotations }: { name?: string; labels?: Labels; annotations?: Labels },
  fields: Omit<T, 'metadata'>,
): ProxyObject {
  const { apiVersion, kind } = Resources.clusterRoles;
  const metadata: Partial<ObjectMeta> & { name: string } = {
    namespace,
    name,
    labels: { ...labels, [Label.IngressProxy]: group },
    annotations,
    ownerReferences: [{ apiVersion, kind, name: INGRESS_PROXY_ROLE, uid: roleUid }],
  };
  return { resource, draft: { metadata, ...fields } };
}
