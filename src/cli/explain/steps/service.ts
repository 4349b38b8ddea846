import { trimSlice } from '../../../diagnosis/objects/slice';
import { leftoverEndpoints, networkNotAllowed, networkNotFound } from '../../../diagnosis/service-problems';
import type { Service } from '../../../kube/objects';
import { splitAttachmentName } from '../../../model/npwg/attachment-name';
import { likelyClassOf } from '../../../model/service/exposure';
import { Annotation, Label, PROXY_NAME } from '../../../model/api/names';
import { primaryAddressProblems } from '../../../diagnosis/primary-addresses';
import { readServiceIntent } from '../../../model/service/intent';
import { check, error, withSeverity, unchecked, type CheckResult } from '../../check';
import { attachmentProblems, hasMultus } from '../../cluster/attachments';
import type { ClusterFacts } from '../../cluster/facts';
import { likelyMeant } from '../../cluster/names';
import { some } from '../../output/words';
import { clientLinks, type ExplainContext } from '../context';
import { classWithoutPrefix } from '../../../diagnosis/exposure';
import type { Problem } from '../../../model/problem';

type SpecPort = NonNullable<NonNullable<Service['spec']>['ports']>[number];

/** For a Service that Byway doesn't serve, this is the only step. */
export function checkUnserved(service: Service, facts: ClusterFacts): CheckResult {
  const { problems } = readServiceIntent(service);
  if (service.spec?.type === 'ExternalName' && problems.length === 0) {
    const name = service.spec.externalName ?? '';
    return check(
      'Service',
      `ExternalName: only a DNS alias for ${name}`,
      unchecked(`the path to ${name}`, 'Byway has no part in it'),
    );
  }
  const plain: Problem = {
    reason: 'MissingProxyLabel',
    cause: "The Service hasn't opted in, so it is served on the primary network only",
    cure: `Add the label ${Label.ProxyName}: ${PROXY_NAME} and the annotation ${Annotation.ServiceNetwork}: [namespace/]name`,
  };
  const fatal = problems.find(({ reason }) => !reason.startsWith('Unknown')) ?? plain;
  const others = [...problems.filter((each) => each !== fatal), ...misnamedClass(service, facts)];
  return check(
    'Service',
    'not served by Byway',
    withSeverity('error', fatal),
    ...others.map((each) => withSeverity('warning', each)),
  );
}

export function misnamedClass(service: Service, { classes }: ClusterFacts): Problem[] {
  return classWithoutPrefix(likelyClassOf(service), (name) => classes?.has(name) ?? false);
}

export function checkService({
  service,
  info,
  intent,
  selected,
  allSlices,
  facts,
}: ExplainContext): CheckResult {
  const fatal = ({ reason }: Problem): boolean => reason === 'InvalidSelector' && selected.length === 0;
  const refusal = facts.limits?.refusalOf(info.namespace, info.name);
  const slices = allSlices.map(trimSlice);
  const problems = [
    ...intent.problems,
    ...misnamedClass(service, facts),
    ...primaryAddressProblems(info, slices),
    ...leftoverEndpoints(info, slices),
  ];
  return check(
    'Service',
    info.headless ? 'headless' : `ClusterIP ${some(info.clusterIPs)}`,
    ...(refusal ? [withSeverity('error', refusal)] : []),
    ...problems.map((problem) => withSeverity(fatal(problem) ? 'error' : 'warning', problem)),
  );
}

export function checkNetwork(context: ExplainContext): CheckResult {
  const { facts, info, intent, candidates } = context;
  const { attachment } = intent;
  const network: string = facts.networks.keyOf(attachment);
  const summary = network === attachment ? attachment : `${attachment}, part of PodNetwork ${network}`;
  if (!facts.networks.mayPublish(attachment, info.namespace)) {
    return check('Network', summary, withSeverity('error', networkNotAllowed(info, network)));
  }
  // Pods keep their interfaces when the attachment is deleted or spoiled.
  const inUse = [...candidates.flatMap(({ links }) => links), ...clientLinks(context)].length > 0;
  if (facts.attachments.has(attachment)) return check('Network', summary, ...networkProblems(context, inUse));
  const { namespace } = splitAttachmentName(attachment);
  if (facts.attachmentsFrom !== 'all' && !facts.attachmentsFrom.has(namespace)) {
    return check(
      'Network',
      undefined,
      unchecked(`the attachment ${attachment}`, `you may not list those of namespace ${namespace}`),
    );
  }
  const problem = networkNotFound(attachment);
  const meant = meantAttachment(context);
  const cure = meant
    ? `Did you mean ${meant}? Then write that in the annotation ${Annotation.ServiceNetwork}`
    : problem.cure;
  return check(
    'Network',
    `${attachment} doesn't exist`,
    withSeverity(inUse ? 'warning' : 'error', { ...problem, cure }),
  );
}

/** Also of the client's other attachments, as any of them can keep it from starting. */
function networkProblems({ facts, intent, client }: ExplainContext, inUse: boolean): Problem[] {
  return [...new Set([intent.attachment, ...(client?.requested ?? [])])].flatMap((name) => {
    const isFatal = client?.requested.includes(name)
      ? !client.running
      : !inUse && intent.backends.from !== 'slices';
    const { invalidJson, unsupportedMode, keyProblems = [] } = facts.attachmentFacts?.get(name) ?? {};
    const isRefused = isFatal && hasMultus(facts, client?.nodeName);
    return [
      ...attachmentProblems(facts, name).map((problem) =>
        withSeverity(isFatal ? 'error' : 'warning', problem),
      ),
      ...(invalidJson ? [withSeverity(isRefused ? 'error' : 'warning', invalidJson)] : []),
      ...(unsupportedMode && name === intent.attachment
        ? [withSeverity(client?.requested.includes(name) ? 'error' : 'warning', unsupportedMode)]
        : []),
      ...keyProblems.map((problem) =>
        withSeverity('warning', { ...problem, cause: `In attachment ${name}: ${problem.cause}` }),
      ),
    ];
  });
}

function meantAttachment({ facts, intent: { attachment }, selected }: ExplainContext): string | undefined {
  const known = [...facts.attachments.keys()];
  const { namespace, name } = splitAttachmentName(attachment);
  const theirs = selected.flatMap(({ requested }) => requested).filter((each) => facts.attachments.has(each));
  const inNamespace = known.filter((each) => each.startsWith(`${namespace}/`));
  return (
    likelyMeant(attachment, inNamespace) ??
    [...theirs, ...known].find((each) => each.endsWith(`/${name}`)) ??
    theirs[0]
  );
}

/** The ports that the user asked about. */
export function askedPorts({ service, port, info }: ExplainContext): SpecPort[] {
  return (service.spec?.ports ?? []).filter(
    (each) =>
      port === undefined ||
      [each.name, String(each.port)].includes(port) ||
      (info.headless && String(each.targetPort) === port),
  );
}

export function checkPort(context: ExplainContext): CheckResult | undefined {
  const { service, port, info } = context;
  const asked = askedPorts(context);
  if (asked.length > 0) return check('Port', some(asked.map(describePort)));
  // Nothing stands between a headless Service's client and any port of a backend.
  if (port === undefined || info.headless) return undefined;
  const all = service.spec?.ports ?? [];
  const servicePort = all.find(({ targetPort }) => String(targetPort) === port);
  const cause = `The Service has no port ${port}, only ${some(all.map(describePort))}, so the connection is refused`;
  const cure = servicePort
    ? `Connect to port ${servicePort.port}: ${port} is its targetPort, on the pods`
    : `Connect to a port that it has, or add ${port} to spec.ports`;
  return check('Port', `${port} is not one of the Service's`, error('WrongPort', cause, cure));
}

function describePort({ name, port, protocol = 'TCP' }: SpecPort): string {
  return `${port}/${protocol}${name ? ` (${name})` : ''}`;
}
