import type { KubeClient } from '../../kube/client';
import { Resources } from '../../kube/resources';
import { readServiceIntent } from '../../model/service/intent';
import { mayListPods, type ClusterFacts } from '../cluster/facts';
import { gatherFacts, ifAllowed } from '../cluster/gather';
import { likelyMeant, type NameArgument } from '../cluster/names';
import { readPod } from '../cluster/pods';
import { explain, type Explanation } from './judge';
import { LAST_CHANGE, lastChangeMs, waitForRenewal } from './lease-renewal';
import type { ExplainRequest } from './context';

type ServiceArgument = Required<NameArgument> & { readonly port?: string };

/** Looks a second time if the client's agent has yet to show that it outlived the Service's last change. */
export async function gatherExplanation(
  client: KubeClient,
  target: ServiceArgument,
  from: Required<NameArgument> | undefined,
): Promise<Explanation> {
  const [request, facts] = await gatherRequest(client, target, from);
  const first = explain(request, facts);
  if (!first.works || !first.unchecked.includes(LAST_CHANGE)) return first;
  await waitForRenewal(client, request.client?.nodeName ?? '', lastChangeMs(request.service, facts));
  return explain(...(await gatherRequest(client, target, from)));
}

async function gatherRequest(
  client: KubeClient,
  target: ServiceArgument,
  from: Required<NameArgument> | undefined,
): Promise<[ExplainRequest, ClusterFacts]> {
  const service = await client.get(Resources.services, target);
  const gather = (namespace?: string): Promise<ClusterFacts> =>
    gatherFacts(client, namespace, service ? [service] : [], from?.namespace);
  // Its own slices may list another namespace's pods, whose Services decide which of their ports are closed.
  const intent = service && from && readServiceIntent(service);
  const isWide = intent?.served && intent.backends.from === 'slices';
  const [facts, pod] = await Promise.all([
    isWide ? ifAllowed(gather()).then((all) => all ?? gather(target.namespace)) : gather(target.namespace),
    from && client.get(Resources.pods, from),
  ]);
  if (!service) throw await notFound(client, 'services', target);
  if (from && !pod) throw await notFound(client, 'pods', from);
  const clientPod = pod && readPod(pod);
  // Its address counts even where its namespace's pods can't be listed.
  const pods =
    clientPod && !mayListPods(facts, clientPod.namespace)
      ? new Map(facts.pods).set(clientPod.namespace, [clientPod])
      : facts.pods;
  return [
    { service, client: clientPod, port: target.port },
    { ...facts, pods },
  ];
}

export async function notFound(
  client: KubeClient,
  plural: 'services' | 'pods' | 'ingresses',
  { namespace, name }: Required<NameArgument>,
): Promise<Error> {
  const resource = { ...Resources[plural], object: undefined };
  const others = await ifAllowed(client.list(resource, { namespace, metadataOnly: true }));
  const meant = likelyMeant(name, others?.map(({ metadata }) => metadata.name) ?? []);
  return new Error(
    `there is no ${resource.kind} ${name} in namespace ${namespace}${meant ? `; did you mean ${meant}?` : ''}`,
  );
}
