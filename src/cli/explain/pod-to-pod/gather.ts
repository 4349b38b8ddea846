import type { KubeClient } from '../../../kube/client';
import { Resources } from '../../../kube/resources';
import type { ClusterFacts } from '../../cluster/facts';
import { gatherFacts } from '../../cluster/gather';
import type { NameArgument } from '../../cluster/names';
import { readPod, type PodFacts } from '../../cluster/pods';
import { notFound } from '../gather';

export async function gatherPodToPod(
  kube: KubeClient,
  target: Required<NameArgument>,
  from: Required<NameArgument>,
): Promise<{ pod: PodFacts; client: PodFacts; facts: ClusterFacts }> {
  const get = async (name: Required<NameArgument>): Promise<PodFacts> => {
    const object = await kube.get(Resources.pods, name);
    if (!object) throw await notFound(kube, 'pods', name);
    return readPod(object);
  };
  const [pod, client] = [await get(target), await get(from)];
  return { pod, client, facts: await gatherFacts(kube, target.namespace, [], from.namespace) };
}
