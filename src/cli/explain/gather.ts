import type { KubeClient } from '../../kube/client';
import { Resources } from '../../kube/resources';
import type { Facts } from '../cluster/facts';
import { gatherFacts, ifAllowed } from '../cluster/gather';
import { likelyMeant, type Named } from '../cluster/names';
import { readPod } from '../cluster/pods';
import type { Question } from './subject';

export async function gatherQuestion(
  client: KubeClient,
  target: Required<Named> & { readonly port?: string },
  from: Required<Named> | undefined,
): Promise<[Question, Facts]> {
  const service = await client.get(Resources.services, target);
  const [facts, pod] = await Promise.all([
    gatherFacts(client, target.namespace, service ? [service] : []),
    from && client.get(Resources.pods, from),
  ]);
  if (!service) throw await notFound(client, 'services', target);
  if (from && !pod) throw await notFound(client, 'pods', from);
  return [{ service, client: pod && readPod(pod), port: target.port }, facts];
}

async function notFound(
  client: KubeClient,
  plural: 'services' | 'pods',
  { namespace, name }: Required<Named>,
): Promise<Error> {
  const resource = { ...Resources[plural], object: undefined };
  const others = await ifAllowed(client.list(resource, { namespace, metadataOnly: true }));
  const meant = likelyMeant(name, others?.map(({ metadata }) => metadata.name) ?? []);
  return new Error(
    `there is no ${resource.kind} ${name} in namespace ${namespace}${meant ? `; did you mean ${meant}?` : ''}`,
  );
}
