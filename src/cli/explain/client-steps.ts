import { keyOf } from '../../kube/objects';
import { Annotation, Label } from '../../model/names';
import { reaches } from '../../proxy/plan';
import { check, error, problem, unchecked, type Check, type Problem } from '../check';
import { agentOn, agentProblems, installProblems } from '../cluster/daemons';
import type { PodFacts } from '../cluster/pods';
import { some } from '../output/words';
import { addressesOn, asksForNetwork, clientLinks, type Subject } from './subject';

export function checkClient(subject: Subject): Check | undefined {
  const { client, facts, cached, intent } = subject;
  if (!client) return undefined;
  const links = clientLinks(subject);
  if (links.length === 0) {
    const elsewhere = client.running?.links.map(({ attachment }) => attachment) ?? [];
    if (!facts.podNetworks && elsewhere.length > 0) {
      const doubt = `${keyOf(client)} is on ${some(elsewhere)}, not ${intent.attachment}`;
      return unchecked('Client', `${doubt}, and you may not read whether a PodNetwork joins them`);
    }
    if (client.hostNetwork)
      return unchecked(
        'Client',
        `${keyOf(client)} uses its node's network, which gets Services only from an agent run with --host-network`,
      );
    return check('Client', `${keyOf(client)} is not on ${intent.attachment}`, whyAbsent(subject, client));
  }
  const addresses = addressesOn(links);
  const lacking = cached.families.filter((family) => !links.some((link) => link[family]));
  const summary = `${keyOf(client)} is on the network${addresses.length > 0 ? ` at ${some(addresses)}` : ''}`;
  const total = lacking.length === cached.families.length;
  if (lacking.length === 0 || (cached.headless && !total)) return check('Client', summary);
  const mistake = {
    reason: 'ClientWithoutAddress',
    cause: `The pod has no ${lacking.join(' or ')} address on ${intent.attachment}, so it can't connect in that family`,
    cure: 'Give its attachment an IPAM range of that family, and recreate the pod',
  };
  return check('Client', summary, problem(total ? 'error' : 'warning', mistake));
}

function whyAbsent(subject: Subject, client: PodFacts): Problem {
  const { attachment } = subject.intent;
  const absent = (cause: string, cure: string): Problem => error('ClientNotOnNetwork', cause, cure);
  const describe = `"kubectl -n ${client.namespace} describe pod ${client.name}"`;
  if (client.badRequest)
    return absent(`Byway can't ${client.badRequest}`, 'Correct it, and recreate the pod');
  if (!asksForNetwork(subject, client)) {
    const asked =
      client.requested.length > 0 ? `only for ${some(client.requested)}` : 'for no secondary network';
    return absent(
      `The pod asks ${asked}, and only pods on ${attachment} reach the Service`,
      `Add ${attachment} to its annotation ${Annotation.Networks}, and recreate it`,
    );
  }
  if (!client.running) {
    return error(
      'ClientNotRunning',
      `The pod is ${client.phase}, and has no network`,
      `See why with ${describe}`,
    );
  }
  const { daemons } = subject.facts;
  const agent = daemons && agentOn(daemons, client.nodeName ?? '');
  const [agentProblem] = agent ? [...agentProblems(agent), ...installProblems(agent)] : [];
  return (
    agentProblem ??
    absent(
      `The pod asks for ${attachment}, but its annotation ${Annotation.NetworkStatus} shows no such interface`,
      `Read its Events with ${describe}; if it started before Byway or before it asked, recreate it`,
    )
  );
}

export function checkVisibility({
  client,
  facts,
  cached,
  intent: { visibility },
}: Subject): Check | undefined {
  if (cached.headless) return undefined;
  if (visibility === undefined) return check('Visibility', 'open to every pod on the network');
  const summary = `open to namespace ${cached.namespace}${visibility === 'dmz' ? ' and the DMZ namespaces' : ' only'}`;
  if (!client) return check('Visibility', summary);
  const { namespace } = client;
  const dmz = facts.namespaces?.get(namespace)?.[Label.Dmz] === 'true';
  if (
    reaches(client.hostNetwork ? { namespace: undefined, dmz: false } : { namespace, dmz }, {
      namespace: cached.namespace,
      visibility,
    })
  )
    return check('Visibility', summary);
  const widen = `the Service's annotation ${Annotation.Visibility} to cluster`;
  if (client.hostNetwork) {
    const cause = `The Service's visibility is ${visibility}, and a node's own network is in no namespace`;
    return check('Visibility', summary, error('NotVisible', cause, `Set ${widen}`));
  }
  if (visibility === 'dmz' && !facts.namespaces) {
    return unchecked('Visibility', `you may not read whether ${namespace} is a DMZ namespace`);
  }
  return check(
    'Visibility',
    summary,
    error(
      'NotVisible',
      `The Service's visibility is ${visibility}, so pods in namespace ${namespace} are refused`,
      visibility === 'dmz'
        ? `Have the namespace labelled ${Label.Dmz}=true, or set ${widen}`
        : `Set ${widen}`,
    ),
  );
}
