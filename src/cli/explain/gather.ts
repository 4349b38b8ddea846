import type { KubeClient } from '../../kube/client';
import { Resources } from '../../kube/resources';
import { mayListPods, type Facts } from '../cluster/facts';
import { gatherFacts, ifAllowed } from '../cluster/gather';
import { likelyMeant, type Named } from '../cluster/names';
import { readPod } from '../cluster/pods';
import { explain, type Explanation } from './judge';
import { LAST_CHANGE, lastChangeMs, waitForRenewal } from './lease-renewal';
import type { Question } from './context';

type Target = Required<Named> & { readonly port?: string };

/** Looks a second time if the client's agent has yet to show that it outlived the Service's last change. */
export async function investigate(
  client: KubeClient,
  target: Target,
  from: Required<Named> | undefined,
): Promise<Explanation> {
  const [question, facts] = await gatherQuestion(client, target, from);
  const first = explain(question, facts);
  if (!first.works || !first.unchecked.includes(LAST_CHANGE)) return first;
  await waitForRenewal(client, question.client?.nodeName ?? '', lastChangeMs(question.service, facts));
  return explain(...(await gatherQuestion(client, target, from)));
}

async function gatherQuestion(
  client: KubeClient,
  target: Target,
  from: Required<Named> | undefined,
): Promise<[Question, Facts]> {
  const service = await client.get(Resources.services, target);
  const [facts, pod] = await Promise.all([
    gatherFacts(client, target.namespace, service ? [service] : []),
    from && client.get(Resources.pods, from),
  ]);
  if (!service) throw await notFound(client, 'services', target);
  if (from && !pod) throw await notFound(client, 'pods', from);
  const asker = pod && readPod(pod);
  // Its address counts even where its namespace's pods can't be listed.
  const pods =
    asker && !mayListPods(facts, asker.namespace)
      ? new Map(facts.pods).set(asker.namespace, [asker])
      : facts.pods;
  return [
    { service, client: asker, port: target.port },
    { ...facts, pods },
  ];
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
