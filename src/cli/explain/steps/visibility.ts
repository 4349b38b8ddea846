import { portsNotClosed } from '../../../diagnosis/visibility';
import { Annotation, Label } from '../../../model/api/names';
import { reaches } from '../../../proxy/services/plan';
import { check, error, withSeverity, unchecked, type CheckResult } from '../../check';
import { backendOf } from '../../cluster/facts';
import type { ExplainContext } from '../context';
import { targetsIn } from '../policy/filters';

/** A step only if another Service keeps a port open that this one would close. */
export function checkClosedPorts({ facts, info }: ExplainContext): CheckResult | undefined {
  const pods = (facts.pods.get(info.namespace) ?? []).flatMap((pod) => backendOf(facts, pod) ?? []);
  const problem = portsNotClosed(targetsIn(facts, info.namespace), pods, facts.networks).get(info.name);
  return problem && check('Direct connections', 'open to everyone', withSeverity('warning', problem));
}

export function checkVisibility(context: ExplainContext): CheckResult | undefined {
  const { client, info, intent } = context;
  const { visibility } = intent;
  if (info.headless) return undefined;
  if (visibility === undefined) return check('Visibility', 'open to every pod on the network');
  const summary = `open to namespace ${info.namespace}${visibility === 'dmz' ? ' and the DMZ namespaces' : ' only'}`;
  const visible = isVisible(context);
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
    const cure = `Run the client in namespace ${info.namespace} without hostNetwork; or, to admit every pod on the network, ${set} cluster`;
    return check('Visibility', summary, error('NotVisible', cause, cure));
  }
  const dmz = [
    ...(isDmz(context)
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
      `Run the client in namespace ${info.namespace}; or, to admit its namespace, ${dmz}; or, to admit every pod on the network, ${set} cluster`,
    ),
    ...(context.facts.namespaceProblems?.get(namespace) ?? []).map((problem) =>
      withSeverity('warning', { ...problem, cause: `In namespace ${namespace}: ${problem.cause}` }),
    ),
  );
}

/** Whether the client may see the Service. Gives `undefined` if that can't be read. */
export function isVisible(context: ExplainContext): boolean | undefined {
  const { client, facts, info, intent } = context;
  if (!client || info.headless) return true;
  const place = client.hostNetwork
    ? { namespace: undefined, dmz: false }
    : { namespace: client.namespace, dmz: isDmz(context) };
  if (reaches(place, { namespace: info.namespace, visibility: intent.visibility })) return true;
  return intent.visibility === 'dmz' && !facts.namespaces && !client.hostNetwork ? undefined : false;
}

function isDmz({ client, facts }: ExplainContext): boolean {
  return facts.namespaces?.get(client?.namespace ?? '')?.[Label.Dmz] === 'true';
}
