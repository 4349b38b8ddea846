import { Annotation, Label } from '../../../model/api/names';
import { reaches } from '../../../proxy/services/plan';
import { check, error, rated, unchecked, type CheckResult } from '../../check';
import type { Subject } from '../context';

export function checkVisibility(subject: Subject): CheckResult | undefined {
  const { client, cached, intent } = subject;
  const { visibility } = intent;
  if (cached.headless) return undefined;
  if (visibility === undefined) return check('Visibility', 'open to every pod on the network');
  const summary = `open to namespace ${cached.namespace}${visibility === 'dmz' ? ' and the DMZ namespaces' : ' only'}`;
  const visible = isVisible(subject);
  if (!client || visible) return check('Visibility', summary);
  const { namespace } = client;
  if (visible === undefined)
    return check(
      'Visibility',
      summary,
      unchecked(`whether ${namespace} is a DMZ namespace`, 'you may not list Namespaces'),
    );
  const set = `set the Service's annotation ${Annotation.Visibility} to`;
  if (client.hostNetwork) {
    const cause = `The Service's visibility is ${visibility}, and a node's own network is in no namespace`;
    const cure = `Run the client in namespace ${cached.namespace} without hostNetwork; or, to admit every pod on the network, ${set} cluster`;
    return check('Visibility', summary, error('NotVisible', cause, cure));
  }
  const dmz = [
    ...(isDmz(subject)
      ? []
      : [`have it labelled with "kubectl label --overwrite namespace ${namespace} ${Label.Dmz}=true"`]),
    ...(visibility === 'dmz' ? [] : [`${set} dmz`]),
  ].join(' and ');
  return check(
    'Visibility',
    summary,
    error(
      'NotVisible',
      `The Service's visibility is ${visibility}, so pods in namespace ${namespace} are refused at all its addresses`,
      `Run the client in namespace ${cached.namespace}; or, to admit its namespace, ${dmz}; or, to admit every pod on the network, ${set} cluster`,
    ),
    ...(subject.facts.namespaceProblems?.get(namespace) ?? []).map((problem) =>
      rated('warning', { ...problem, cause: `In namespace ${namespace}: ${problem.cause}` }),
    ),
  );
}

/** Whether the client may see the Service. Gives `undefined` if that can't be read. */
export function isVisible(subject: Subject): boolean | undefined {
  const { client, facts, cached, intent } = subject;
  if (!client || cached.headless) return true;
  const place = client.hostNetwork
    ? { namespace: undefined, dmz: false }
    : { namespace: client.namespace, dmz: isDmz(subject) };
  if (reaches(place, { namespace: cached.namespace, visibility: intent.visibility })) return true;
  return intent.visibility === 'dmz' && !facts.namespaces && !client.hostNetwork ? undefined : false;
}

function isDmz({ client, facts }: Subject): boolean {
  return facts.namespaces?.get(client?.namespace ?? '')?.[Label.Dmz] === 'true';
}
