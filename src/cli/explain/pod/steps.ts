/** What can be wrong with a pod itself, whichever Service it uses. */
import { isUsable } from '../../../diagnosis/objects/pod-links';
import { keyOf } from '../../../kube/objects';
import { Annotation } from '../../../model/api/names';
import { type AttachmentName, splitAttachmentName } from '../../../model/npwg/attachment-name';
import type { Problem } from '../../../model/problem';
import { check, error, unchecked, warning, withSeverity, type CheckResult } from '../../check';
import { duplicatesOf } from '../../cluster/addresses';
import { attachmentProblems } from '../../cluster/attachments';
import type { ClusterFacts } from '../../cluster/facts';
import { likelyMeant } from '../../cluster/names';
import { deadLink, observe } from '../../cluster/pod-reports';
import { some } from '../../output/words';
import { asReported, verifyAddress } from '../link-problems';
import { podWarnings } from '../pod-warnings';
import { addressesStep } from '../steps/addresses';
import { unreadableRequest, whyNotAttached } from '../steps/client';
import { notAsPlanned } from '../steps/client-link';
import { checkAgentOn } from '../steps/slices-and-agents';
import type { PodContext } from './gather';
import { checkIpam, whyNoAddress } from './ipam';
import { checkPodPolicies } from './policies';
import type { BackedService } from './services';

export function podSteps(context: PodContext, backs: readonly BackedService[]): CheckResult[] {
  const { pod, facts } = context;
  const isAttached = (pod.running?.links.length ?? 0) > 0;
  const attached = (): CheckResult[] => [
    checkPodAddresses(context),
    checkLinks(context),
    checkPodRules(context),
    checkAgentOn(facts.daemons, pod.nodeName ?? ''),
  ];
  return [
    checkNetworks(context),
    ...checkIpam(context),
    ...(isAttached ? attached() : []),
    ...checkPodPolicies(context),
    ...checkServices(context, backs),
  ];
}

function checkNetworks(context: PodContext): CheckResult {
  const { pod, facts } = context;
  const warnings = podWarnings(facts, [pod]);
  if (pod.hostNetwork) {
    const why = "it uses its node's network, which gets Services only from an agent run with --host-network";
    return check('Networks', undefined, unchecked("the pod's links and rules", why), ...warnings);
  }
  if (pod.phase === 'Succeeded' || pod.phase === 'Failed')
    return check('Networks', `none, as the pod has ended (${pod.phase})`);
  if (pod.badRequest)
    return check('Networks', "can't be read", unreadableRequest(pod.badRequest), ...warnings);

  const requested = [...new Set(pod.requested)];
  const joined = new Set(pod.running?.links.map(({ attachment }) => attachment));
  const missing = requested.filter((attachment) => !joined.has(attachment));
  const causes = missing.flatMap((attachment) => [
    ...attachmentFaults(facts, attachment),
    ...(pod.running ? [] : whyNoAddress(context, attachment)),
  ]);
  const problems =
    causes.length > 0 ? causes : missing.slice(0, 1).map((each) => whyNotAttached(facts, pod, each));
  const summary =
    missing.length > 0
      ? `not on ${some(missing)}`
      : joined.size > 0
        ? `on ${some([...joined])}`
        : `none, as its annotation ${Annotation.Networks} asks for none`;
  return check('Networks', summary, ...problems, ...warnings);
}

function attachmentFaults(facts: ClusterFacts, attachment: AttachmentName): Problem[] {
  const { attachments, attachmentsFrom } = facts;
  const isListed =
    attachmentsFrom === 'all' || attachmentsFrom.has(splitAttachmentName(attachment).namespace);
  if (attachments.has(attachment) || !isListed) return attachmentProblems(facts, attachment);
  const meant = likelyMeant(attachment, attachments.keys());
  const cure = meant
    ? `Did you mean ${meant}? Then write that in the annotation ${Annotation.Networks}, and recreate the pod`
    : `Create it, or correct the annotation ${Annotation.Networks}`;
  return [error('NetworkNotFound', `There is no NetworkAttachmentDefinition ${attachment}`, cure)];
}

function checkPodAddresses({ pod, facts }: PodContext): CheckResult {
  return addressesStep(
    facts,
    duplicatesOf(facts, pod).map(({ problem }) => problem),
  );
}

function checkLinks({ pod, facts }: PodContext): CheckResult {
  const observation = observe(facts.daemons, pod);
  const { report, doubt } = observation;
  const dead = (report?.links ?? [])
    .flatMap((link) => deadLink(pod, link) ?? [])
    .map((problem) => asReported(observation, withSeverity('error', problem)));
  const verified = pod.interfaces
    .filter(({ attachment }) => attachment !== undefined)
    .flatMap(({ addresses }) => addresses.filter(isUsable))
    .map((address) => verifyAddress(facts.daemons, pod, address));
  const problems = [...dead, ...verified.flatMap(({ problem }) => problem ?? [])];
  const why = doubt ?? verified.find((each) => each.doubt !== undefined)?.doubt;
  const up = report?.links.filter(({ state }) => state === 'up').length ?? 0;
  return check(
    'Links',
    doubt === undefined ? `${up} of ${report?.links.length ?? 0} up` : undefined,
    ...new Map(problems.map((problem) => [problem.cause, problem])).values(),
    ...(why === undefined ? [] : [unchecked("the pod's links", why)]),
  );
}

function checkPodRules({ pod, facts }: PodContext): CheckResult {
  const observation = observe(facts.daemons, pod);
  const { report, doubt } = observation;
  const problems =
    report?.problem === undefined ? [] : [asReported(observation, notAsPlanned(pod, report.problem))];
  if (doubt !== undefined) return check('Rules', undefined, ...problems, unchecked("the pod's rules", doubt));
  return check('Rules', problems.length > 0 ? 'are not as planned' : 'are as planned', ...problems);
}

function checkServices(
  { pod, seesAllNamespaces }: PodContext,
  backs: readonly BackedService[],
): CheckResult[] {
  const absent = backs
    .filter(({ state }) => state === 'not on the network')
    .map(({ service, network }) =>
      warning(
        'PodsNotOnNetwork',
        `The Service ${service} selects ${keyOf(pod)}, which is not on its network ${network}`,
        `Have the pod ask for it in the annotation ${Annotation.Networks}, or narrow the selector`,
      ),
    );
  const ready = backs.filter(({ state }) => state === 'ready').length;
  const hidden = unchecked("other namespaces' Services", 'you may not list all Services, pods and slices');
  if (backs.length === 0 && seesAllNamespaces) return [];
  return [
    check(
      'Services',
      backs.length > 0 ? `it is a ready backend of ${ready} of ${backs.length}` : undefined,
      ...absent,
      ...(seesAllNamespaces ? [] : [hidden]),
    ),
  ];
}
