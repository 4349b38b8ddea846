import { keyOf } from '../../../kube/objects';
import { familyOf } from '../../../model/net/address';
import { Annotation } from '../../../model/api/names';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { check, error, withSeverity, unchecked, type CheckResult } from '../../check';
import { agentOn, agentProblems, installProblems } from '../../cluster/daemons';
import type { ClusterFacts } from '../../cluster/facts';
import { refusalProblems, refusedPods } from '../../cluster/isolation';
import type { PodFacts } from '../../cluster/pods';
import { some } from '../../output/words';
import { podWarnings } from '../pod-warnings';
import { addressesOn, asksForNetwork, clientLinks, onNetwork, type ExplainContext } from '../context';
import type { Problem } from '../../../model/problem';

export function checkClient(context: ExplainContext): CheckResult {
  const { client, facts } = context;
  const { summary, problems, unchecked: open } = checkAttached(context);
  return check('Client', summary, ...problems, ...open, ...(client ? podWarnings(facts, [client]) : []));
}

function checkAttached(context: ExplainContext): CheckResult {
  const { client, facts, info, intent } = context;
  const unknown = (what: string, why: string): CheckResult =>
    check('Client', undefined, unchecked(what, why));
  if (!client) return unknown("the client's link and rules", 'none was named with --from');
  const links = clientLinks(context);
  if (links.length === 0) {
    const elsewhere = client.running?.links.map(({ attachment }) => attachment) ?? [];
    if (!facts.podNetworks && elsewhere.length > 0)
      return unknown(
        `whether ${some(elsewhere)} is one network with ${intent.attachment}`,
        'you may not read PodNetworks',
      );
    if (client.hostNetwork)
      return unknown(
        "the client's link and rules",
        `${keyOf(client)} uses its node's network, which gets Services only from an agent run with --host-network`,
      );
    return check('Client', `${keyOf(client)} is not on ${intent.attachment}`, whyAbsent(context, client));
  }
  const addresses = addressesOn(links);
  // A router or a DHCP client in the pod gives addresses that network-status lacks.
  const seen = onNetwork(context, client.report?.links ?? []).flatMap((link) => link.addresses.map(familyOf));
  const lacking = info.families.filter(
    (family) => !links.some((link) => link[family]) && !seen.includes(family),
  );
  const summary = `${keyOf(client)} is on the network${addresses.length > 0 ? ` at ${some(addresses)}` : ''}`;
  const total = lacking.length === info.families.length;
  if (lacking.length === 0 || (info.headless && !total)) return check('Client', summary);
  const problem = {
    reason: 'ClientWithoutAddress',
    cause: `The pod has no ${lacking.join(' or ')} address on ${intent.attachment}, so it can't connect in that family`,
    cure: 'Give its attachment an IPAM range of that family, and recreate the pod',
  };
  return check('Client', summary, withSeverity(total ? 'error' : 'warning', problem));
}

function whyAbsent(context: ExplainContext, client: PodFacts): Problem {
  const { attachment } = context.intent;
  if (client.badRequest) return unreadableRequest(client.badRequest);
  if (!asksForNetwork(context, client)) {
    const asked =
      client.requested.length > 0 ? `only for ${some(client.requested)}` : 'for no secondary network';
    const [refusal] = refusalProblems(
      context.facts,
      refusedPods(context.facts, [{ ...client, requested: [attachment] }]),
    );
    const add = `Add ${attachment} to its annotation ${Annotation.Networks}, and recreate it`;
    return absent(
      `The pod asks ${asked}, and only pods on ${attachment} reach the Service`,
      refusal ? `${add}. Namespace isolation would refuse that. ${refusal.cure}` : add,
    );
  }
  return whyNotAttached(context.facts, client, attachment);
}

export function unreadableRequest(badRequest: string): Problem {
  return absent(`Byway can't ${badRequest}`, 'Correct it, and recreate the pod');
}

/** For a pod that asks for the attachment, and isn't on it. */
export function whyNotAttached(
  { daemons }: ClusterFacts,
  client: PodFacts,
  attachment: AttachmentName,
): Problem {
  const describe = `"kubectl -n ${client.namespace} describe pod ${client.name}"`;
  if (!client.running) {
    return error(
      'ClientNotRunning',
      `The pod is ${client.phase}, and has no network`,
      `See why with ${describe}`,
    );
  }
  if (client.running.garbled !== undefined) {
    const cause = `Its annotation ${Annotation.NetworkStatus} can't be read, as ${client.running.garbled}`;
    return error(
      'InvalidNetworkStatus',
      cause,
      'Recreate the pod, and let nothing else write that annotation',
    );
  }
  const agent = daemons && agentOn(daemons, client.nodeName ?? '');
  const [agentProblem] = agent ? [...agentProblems(agent), ...installProblems(agent)] : [];
  return (
    agentProblem ??
    absent(
      `The pod asks for ${attachment}, but its annotation ${Annotation.NetworkStatus} shows no such interface, as when a pod starts before Byway or before it asks`,
      `Recreate the pod; if that doesn't help, read its Events with ${describe}`,
    )
  );
}

function absent(cause: string, cure: string): Problem {
  return error('ClientNotOnNetwork', cause, cure);
}
