import { isAttachmentName, splitAttachmentName, type AttachmentName } from '../../model/npwg/attachment-name';
import { append } from '../../model/groups';
import { describeProblem, type Problem } from '../../model/problem';
import { readServiceIntent } from '../../model/service/intent';
import { withSeverity } from '../check';
import { attachmentProblems, hasMultus } from '../cluster/attachments';
import type { ClusterFacts } from '../cluster/facts';
import { readyStateOf, type ReadyState } from '../cluster/balancer-reports';
import type { StatusFacts } from './gather';
import { podsIn } from './pods';

export interface NetworkReport extends ReadyState {
  /** A PodNetwork's name, or an attachment's `namespace/name`. */
  readonly name: string;
  readonly attachments: readonly string[];
  /** Both count only the namespaces that were asked for. */
  readonly services: number;
  readonly pods: number;
}

/** The networks of the namespace's attachments, and any others that its Services and pods are on. */
export function reportNetworks({ namespace, services, facts }: StatusFacts): NetworkReport[] {
  const { networks, attachments, attachmentsFrom, podNetworks = [] } = facts;
  const published = services
    .map(readServiceIntent)
    .flatMap((intent) => (intent.served ? intent.attachment : []));
  const joined = podsIn(facts, namespace).map(
    ({ running }) => running?.links.map((link) => link.attachment) ?? [],
  );
  const own = [...attachments.keys()]
    .filter(isAttachmentName)
    .filter((name) => namespace === undefined || name.startsWith(`${namespace}/`));

  const members = new Map<string, AttachmentName[]>(
    namespace === undefined ? podNetworks.map(({ metadata }) => [metadata.name, []]) : [],
  );
  for (const attachment of [...new Set([...own, ...published, ...joined.flat()])].sort())
    append(members, networks.keyOf(attachment), attachment);
  const problemAmong = (names: readonly AttachmentName[]): ReadyState | undefined => {
    const [problem] = [
      ...names.flatMap((name) => attachmentProblems(facts, name)),
      ...(hasMultus(facts) ? invalidJsonAmong(facts, names) : []),
    ];
    return problem && { state: problem.reason, message: describeProblem(problem) };
  };
  const stateOfAttachment = (name: AttachmentName): ReadyState => {
    if (attachments.has(name)) return problemAmong([name]) ?? { state: 'Ready' };
    const seen = attachmentsFrom === 'all' || attachmentsFrom.has(splitAttachmentName(name).namespace);
    return { state: seen ? 'NotFound' : 'Unknown' };
  };
  return [...members]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, names]) => ({
      name,
      attachments: names,
      services: published.filter((attachment) => names.includes(attachment)).length,
      pods: joined.filter((links) => links.some((attachment) => names.includes(attachment))).length,
      ...(isAttachmentName(name)
        ? stateOfAttachment(name)
        : (problemAmong(names) ??
          readyStateOf(podNetworks.find(({ metadata }) => metadata.name === name)?.status?.conditions))),
    }));
}

/** Without Multus, a config that only Byway can read leaves its network Ready. */
export function networkWarnings(facts: ClusterFacts, networks: readonly NetworkReport[]): Problem[] {
  if (hasMultus(facts)) return [];
  const names = networks.flatMap(({ attachments }) => attachments);
  return invalidJsonAmong(facts, names).map((problem) => withSeverity('warning', problem));
}

function invalidJsonAmong({ attachmentFacts }: ClusterFacts, names: readonly string[]): Problem[] {
  return names.flatMap((name) => attachmentFacts?.get(name)?.invalidJson ?? []);
}
