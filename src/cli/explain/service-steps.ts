import { networkNotAllowed, networkNotFound } from '../../controller/endpoints/diagnosis';
import type { Service } from '../../kube/objects';
import { splitAttachmentName } from '../../model/attachment-name';
import type { Mistake } from '../../model/mistake';
import { Annotation, Label, PROXY_NAME } from '../../model/names';
import { readServiceIntent } from '../../model/service-intent';
import { check, error, problem, unchecked, type Check } from '../check';
import { likelyMeant } from '../cluster/names';
import { some } from '../output/words';
import type { Subject } from './subject';

type SpecPort = NonNullable<NonNullable<Service['spec']>['ports']>[number];

/** For a Service that Byway doesn't serve, this is the only step. */
export function checkUnserved(service: Service): Check {
  const { mistakes } = readServiceIntent(service);
  if (service.spec?.type === 'ExternalName' && mistakes.length === 0) {
    return check('Service', `ExternalName: only a DNS alias for ${service.spec.externalName ?? ''}`);
  }
  const plain: Mistake = {
    reason: 'MissingProxyLabel',
    cause: "The Service hasn't opted in, so it is served on the primary network only",
    cure: `Add the label ${Label.ProxyName}: ${PROXY_NAME} and the annotation ${Annotation.ServiceNetwork}: [namespace/]name`,
  };
  return check('Service', 'not served by Byway', problem('error', mistakes[0] ?? plain));
}

export function checkService({ service: { spec = {} }, cached, intent, selected }: Subject): Check {
  const fatal = ({ reason }: Mistake): boolean => reason === 'InvalidSelector' && selected.length === 0;
  return check(
    'Service',
    cached.headless ? 'headless' : `ClusterIP ${some(spec.clusterIPs ?? [])}`,
    ...intent.mistakes.map((mistake) => problem(fatal(mistake) ? 'error' : 'warning', mistake)),
  );
}

export function checkNetwork(subject: Subject): Check {
  const { facts, cached, intent, candidates } = subject;
  const { attachment } = intent;
  const network: string = facts.networks.keyOf(attachment);
  const summary = network === attachment ? attachment : `${attachment}, part of PodNetwork ${network}`;
  if (!facts.networks.mayPublish(attachment, cached.namespace)) {
    return check('Network', summary, problem('error', networkNotAllowed(cached, network)));
  }
  if (facts.attachments.has(attachment)) return check('Network', summary);
  const { namespace } = splitAttachmentName(attachment);
  if (facts.attachmentsFrom !== 'all' && !facts.attachmentsFrom.has(namespace)) {
    return unchecked('Network', `you may not list the attachments in namespace ${namespace}`);
  }
  // Pods keep their interfaces when the attachment is deleted.
  const inUse = candidates.some(({ links }) => links.length > 0);
  const mistake = networkNotFound(attachment);
  const meant = meantAttachment(subject);
  const cure = meant
    ? `Did you mean ${meant}? Then write that in the annotation ${Annotation.ServiceNetwork}`
    : mistake.cure;
  return check(
    'Network',
    `${attachment} doesn't exist`,
    problem(inUse ? 'warning' : 'error', { ...mistake, cure }),
  );
}

function meantAttachment({ facts, intent: { attachment }, selected }: Subject): string | undefined {
  const known = [...facts.attachments.keys()];
  const { namespace, name } = splitAttachmentName(attachment);
  const theirs = selected.flatMap(({ requested }) => requested).filter((each) => facts.attachments.has(each));
  const neighbours = known.filter((each) => each.startsWith(`${namespace}/`));
  return (
    likelyMeant(attachment, neighbours) ??
    [...theirs, ...known].find((each) => each.endsWith(`/${name}`)) ??
    theirs[0]
  );
}

/** The ports that the question is about. */
export function askedPorts({ service, port, cached }: Subject): SpecPort[] {
  return (service.spec?.ports ?? []).filter(
    (each) =>
      port === undefined ||
      [each.name, String(each.port)].includes(port) ||
      (cached.headless && String(each.targetPort) === port),
  );
}

export function checkPort(subject: Subject): Check | undefined {
  const { service, port, cached } = subject;
  const asked = askedPorts(subject);
  if (asked.length > 0) return check('Port', some(asked.map(describePort)));
  // Nothing stands between a headless Service's client and any port of a backend.
  if (port === undefined || cached.headless) return undefined;
  const all = service.spec?.ports ?? [];
  const front = all.find(({ targetPort }) => String(targetPort) === port);
  const cause = `The Service has no port ${port}, only ${some(all.map(describePort))}, so the connection is refused`;
  const cure = front
    ? `Connect to port ${front.port}: ${port} is its targetPort, on the pods`
    : `Connect to a port that it has, or add ${port} to spec.ports`;
  return check('Port', `${port} is not one of the Service's`, error('WrongPort', cause, cure));
}

function describePort({ name, port, protocol = 'TCP' }: SpecPort): string {
  return `${port}/${protocol}${name ? ` (${name})` : ''}`;
}
