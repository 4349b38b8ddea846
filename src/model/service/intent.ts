import { parseAttachmentName, type AttachmentName } from '../npwg/attachment-name';
import { classNameOf, exposureProblems } from './exposure';
import { keyProblems, misplacedValues } from '../api/metadata-keys';
import { quote, type Problem } from '../problem';
import { Annotation, Label, PROXY_NAME } from '../api/names';
import { fromLabelSelector, parseSelector, type Selector } from '../selector';
import type { ServiceFields } from './fields';

/** With `slices` the backends are in the user's EndpointSlices. With any other they are in ours alone. */
export type BackendSource =
  | { readonly from: 'spec' | 'annotation'; readonly selector: Selector }
  | { readonly from: 'unreadable-annotation' }
  | { readonly from: 'slices' };

export interface ServedIntent {
  readonly served: true;
  readonly attachment: AttachmentName;
  readonly backends: BackendSource;
  /** Absent: every client on the network reaches it. */
  readonly visibility?: 'namespace' | 'dmz';
  readonly problems: readonly Problem[];
}

/** Not served: it hasn't opted in, names no usable network, or is an ExternalName. */
export type ServiceIntent = ServedIntent | { readonly served: false; readonly problems: readonly Problem[] };

const OPT_IN_ANNOTATIONS = [
  Annotation.ServiceNetwork,
  Annotation.Selector,
  Annotation.Visibility,
  Annotation.Claim,
];
const TOPOLOGY_ANNOTATIONS = [
  'service.kubernetes.io/topology-mode',
  'service.kubernetes.io/topology-aware-hints',
];

export function readServiceIntent(service: ServiceFields): ServiceIntent {
  const intent = readKnownFields(service);
  return { ...intent, problems: [...intent.problems, ...keyProblems('Service', service.metadata)] };
}

function readKnownFields(service: ServiceFields): ServiceIntent {
  const { namespace, labels = {}, annotations = {} } = service.metadata;
  if (labels[Label.ProxyName] !== PROXY_NAME) {
    const stray = OPT_IN_ANNOTATIONS.find((name) => name in annotations);
    if (stray === undefined && classNameOf(service) === undefined) return { served: false, problems: [] };
    return unserved(
      'MissingProxyLabel',
      `${stray === undefined ? 'spec.loadBalancerClass' : `The annotation ${stray}`} has no effect, as the Service hasn't opted in`,
      `Add the label ${Label.ProxyName}: ${PROXY_NAME}`,
    );
  }
  if (service.spec?.type === 'ExternalName') return { served: false, problems: [] };
  const network = annotations[Annotation.ServiceNetwork];
  if (network === undefined) {
    return unserved(
      'MissingNetworkAnnotation',
      `The label ${Label.ProxyName} turns kube-proxy off for this Service, but it names no network`,
      `Add the annotation ${Annotation.ServiceNetwork}: [namespace/]name, or remove the label`,
    );
  }
  const attachment = parseAttachmentName(network, namespace);
  if (attachment === undefined) {
    return unserved(
      'InvalidNetworkName',
      `The annotation ${Annotation.ServiceNetwork} is ${quote(network)}, which is no attachment's name`,
      'Name one NetworkAttachmentDefinition, as name or namespace/name',
    );
  }
  const problems = [...unsupportedFields(service), ...exposureProblems(service)];
  const backends = readBackends(service, problems);
  const visibility = readVisibility(service, problems);
  return { served: true, attachment, backends, visibility, problems };
}

function unserved(reason: string, cause: string, cure: string): ServiceIntent {
  return { served: false, problems: [{ reason, cause, cure }] };
}

function readBackends({ metadata, spec = {} }: ServiceFields, problems: Problem[]): BackendSource {
  const text = metadata.annotations?.[Annotation.Selector];
  const selector = fromLabelSelector({ matchLabels: spec.selector });
  if (selector.length > 0) {
    if (text !== undefined) {
      problems.push({
        reason: 'ConflictingSelectors',
        cause: `The annotation ${Annotation.Selector} is ignored, as the Service also has spec.selector`,
        cure: 'Remove one of the two',
      });
    }
    return { from: 'spec', selector };
  }
  if (text === undefined) return { from: 'slices' };
  const parsed = parseSelector(text);
  if (parsed.kind === 'parsed') return { from: 'annotation', selector: parsed.selector };
  problems.push({
    reason: 'InvalidSelector',
    cause: `No pod is added to the Service, as the annotation ${Annotation.Selector} can't be read: ${parsed.problem}`,
    cure: 'Write it as for kubectl -l, such as app=web,tier in (a,b)',
  });
  return { from: 'unreadable-annotation' };
}

function readVisibility({ metadata }: ServiceFields, problems: Problem[]): ServedIntent['visibility'] {
  const value = metadata.annotations?.[Annotation.Visibility]?.trim();
  if (value === undefined) {
    // A typo in the key mustn't open a Service that its owner meant to close.
    const attempts = misplacedValues('Service', metadata, Annotation.Visibility);
    return attempts.some((each) => each.trim() !== 'cluster') ? 'namespace' : undefined;
  }
  if (value === 'cluster') return undefined;
  if (value === 'namespace' || value === 'dmz') return value;
  problems.push({
    reason: 'InvalidVisibility',
    cause: `The annotation ${Annotation.Visibility} is ${quote(value)}, so only the Service's own namespace reaches it`,
    cure: 'Set it to namespace, dmz or cluster',
  });
  return 'namespace';
}

function unsupportedFields({ metadata }: ServiceFields): Problem[] {
  return TOPOLOGY_ANNOTATIONS.filter(
    (name) => metadata.annotations?.[name]?.trim().toLowerCase() === 'auto',
  ).map((name) => ({
    reason: 'UnsupportedField',
    cause: `The annotation ${name} has no effect on a secondary network`,
    cure: 'Use spec.trafficDistribution instead',
  }));
}
