import { secretsOf } from '../../../diagnosis/ingress/backends';
import { trimIngress, type IngressInfo } from '../../../diagnosis/ingress/objects';
import type { KubeClient } from '../../../kube/client';
import type { Ingress } from '../../../kube/objects';
import { Resources } from '../../../kube/resources';
import { Annotation, INGRESS_CONTROLLER } from '../../../model/api/names';
import { isDnsSubdomain } from '../../../model/net/dns-name';
import { quote } from '../../../model/problem';
import { unchecked, type ProblemOrUnchecked } from '../../check';
import { gatherFacts, ifAllowed } from '../../cluster/gather';
import { gatherIngresses } from '../../cluster/ingresses';
import { certificateProblems } from './certificates';
import { explainIngresses, type IngressExplanation } from './judge';

export async function gatherIngressExplanation(
  client: KubeClient,
  object: Ingress,
): Promise<IngressExplanation> {
  const { namespace, name, annotations } = object.metadata;
  const ingress = trimIngress(object);
  if (!ingress) {
    const original = annotations?.[Annotation.CopyOf];
    throw new Error(
      `Byway made the Ingress ${name} for its proxies${original ? `: explain ingress/${original}` : ''}`,
    );
  }
  const known = await gatherIngresses(client, namespace);
  if (!known) throw new Error(`you may not list the Ingresses of namespace ${namespace}`);
  const secrets = await judgeSecrets(client, ingress);
  const facts = await gatherFacts(client, namespace, [...known.services.values()]);
  const found = explainIngresses(
    known,
    facts,
    (each, secret) => (each.name === name && secrets.get(secret)) || [],
  );
  const explanation = found.find((each) => each.name === name);
  if (explanation) return explanation;
  const ofClass =
    ingress.className === undefined ? 'it has no class' : `its class is ${quote(ingress.className)}`;
  throw new Error(
    `Byway doesn't serve the Ingress ${name}: ${ofClass}, and it needs an IngressClass whose controller is ${INGRESS_CONTROLLER}`,
  );
}

async function judgeSecrets(
  client: KubeClient,
  ingress: IngressInfo,
): Promise<Map<string, ProblemOrUnchecked[]>> {
  const judged = new Map<string, ProblemOrUnchecked[]>();
  for (const name of secretsOf(ingress)) {
    const request = isDnsSubdomain(name)
      ? client.get(Resources.secrets, { namespace: ingress.namespace, name })
      : Promise.resolve(undefined);
    const answer = await ifAllowed(request.then((secret) => ({ secret })));
    const hosts = (ingress.spec.tls ?? []).flatMap((each) => (each.secretName === name && each.hosts) || []);
    judged.set(
      name,
      answer
        ? certificateProblems(name, answer.secret, hosts, client.serverTimeMs())
        : [unchecked(`the Secret ${name}`, 'you may not read it')],
    );
  }
  return judged;
}
