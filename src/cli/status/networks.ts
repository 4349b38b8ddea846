import { isAttachmentName, splitAttachmentName, type AttachmentName } from '../../model/npwg/attachment-name';
import { append } from '../../model/groups';
import { describeProblem, type Problem } from '../../model/problem';
import { readServiceIntent } from '../../model/service/intent';
import { rated } from '../check';
import { attachmentFaults, hasMultus } from '../cluster/attachments';
import type { Facts } from '../cluster/facts';
import { healthOf, type Health } from '../cluster/balancer-reports';
import type { StatusFacts } from './gather';
import { podsIn } from './pods';

export interface NetworkReport extends Health {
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
  const faultAmong = (names: readonly AttachmentName[]): Health | undefined => {
    const [fault] = [
      ...names.flatMap((name) => attachmentFaults(facts, name)),
      ...(hasMultus(facts) ? invalidJsonAmong(facts, names) : []),
    ];
    return fault && { state: fault.reason, message: describeProblem(fault) };
  };
  const healthOfAttachment = (name: AttachmentName): Health => {
    if (attachments.has(name)) return faultAmong([name]) ?? { state: 'Ready' };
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
        ? healthOfAttachment(name)
        : (faultAmong(names) ??
          healthOf(podNetworks.find(({ metadata }) => metadata.name === name)?.status?.conditions))),
    }));
}

/** Without Multus, a config that only Byway can read leaves its network Ready. */
export function networkWarnings(facts: Facts, networks: readonly NetworkReport[]): Problem[] {
  if (hasMultus(facts)) return [];
  const names = networks.flatMap(({ attachments }) => attachments);
  return invalidJsonAmong(facts, names).map((problem) => rated('warning', problem));
}

function invalidJsonAmong({ attachmentFacts }: Facts, names: readonly string[]): Problem[] {
  return names.flatMap((name) => attachmentFacts?.get(name)?.invalidJson ?? []);
}
