/** Reading a MultiNetworkPolicy. A mistake in one never allows more than its author wrote. */
import { Annotation, GATEWAY_NAMESPACE } from '../api/names';
import { type AttachmentName, parseAttachmentName } from '../npwg/attachment-name';
import { type Problem, quote } from '../problem';
import type { Labels, Selector } from '../selector';
import { isJsonObject, isList, type JsonObject } from '../typed-json';
import { choiceAt, listAt, objectAt, unlessInvalid } from './fields';
import { allowingNothing, type Direction, DIRECTIONS, type Policy, type PolicyRule } from './policy';
import { readRule, type RulePlace } from './read-rule';
import { requirementsAt } from './read-selector';

/** One object mustn't make Events by the thousand. */
const MAX_PROBLEMS = 8;

export interface PolicyFields {
  readonly metadata: {
    readonly namespace: string;
    readonly name: string;
    readonly uid: string;
    readonly creationTimestamp?: string;
    readonly annotations?: Labels;
  };
  readonly spec?: unknown;
}

export interface PolicyInfo extends Policy {
  readonly namespace: string;
  readonly uid: string;
  readonly createdAt: string;
  readonly problems: readonly Problem[];
}

export function readPolicy({ metadata, spec }: PolicyFields): PolicyInfo {
  const { namespace, name, uid, creationTimestamp: createdAt = '' } = metadata;
  const problems: Problem[] = [];
  const attachments = readPolicyFor(metadata, problems);
  const fields = readSpec(spec ?? {}, { namespace, attachments }, problems);
  return {
    namespace,
    name,
    uid,
    createdAt,
    attachments,
    ...fields,
    problems: problems.slice(0, MAX_PROBLEMS),
  };
}

function readPolicyFor(
  { namespace, annotations }: PolicyFields['metadata'],
  problems: Problem[],
): AttachmentName[] {
  if (namespace === GATEWAY_NAMESPACE) {
    problems.push({
      reason: 'PolicyNotEnforced',
      cause: "The policy has no effect, as a load balancer's gateways are not filtered",
      cure: "Use the Service's loadBalancerSourceRanges, or a policy for its backends",
    });
    return [];
  }
  const entries = (annotations?.[Annotation.PolicyFor] ?? '')
    .split(',')
    .filter((entry) => entry.trim() !== '');
  if (entries.length === 0) {
    problems.push({
      reason: 'MissingPolicyFor',
      cause: 'The policy has no effect, as it names no network',
      cure: `Add the annotation ${Annotation.PolicyFor}: [namespace/]name`,
    });
  }
  const attachments = entries.flatMap((entry) => {
    const attachment = parseAttachmentName(entry, namespace);
    if (attachment) return attachment;
    problems.push({
      reason: 'InvalidNetworkName',
      cause: `The annotation ${Annotation.PolicyFor} lists ${quote(entry.trim())}, which is no attachment's name`,
      cure: 'List NetworkAttachmentDefinitions as name or namespace/name, with commas between them',
    });
    return [];
  });
  return [...new Set(attachments)];
}

function readSpec(
  spec: unknown,
  place: Pick<RulePlace, 'namespace' | 'attachments'>,
  problems: Problem[],
): Pick<Policy, 'podSelector' | Direction> {
  const known = problems.length;
  const reporting = (effect: string) => (message: string) =>
    void problems.push({
      reason: 'InvalidPolicy',
      cause: `${effect}, as ${message}`,
      cure: 'Correct that field',
    });
  const closed = reporting('The policy isolates its pods and allows nothing');
  const strict = unlessInvalid(
    () => objectAt(spec, 'spec', ['podSelector', 'policyTypes', ...DIRECTIONS]),
    closed,
  );
  const fields = isJsonObject(spec) ? spec : {};
  const podSelector = readPodSelector(fields.podSelector ?? {}, closed);
  const directions = unlessInvalid(() => directionsOf(fields, strict === undefined), closed) ?? DIRECTIONS;
  const isValid = problems.length === known;

  const rulesOf = (direction: Direction): PolicyRule[] => {
    const read = (item: unknown, path: string, index: number): PolicyRule | undefined =>
      unlessInvalid(
        () => readRule(item, path, { ...place, direction, index }),
        reporting('A rule allows nothing'),
      );
    const rules = unlessInvalid(
      () => listAt(fields[direction], `spec.${direction}`, read),
      reporting(`The policy allows no ${direction}`),
    );
    return rules?.filter((rule) => rule !== undefined) ?? [];
  };
  const policy = { podSelector, ...Object.fromEntries(directions.map((each) => [each, rulesOf(each)])) };
  return isValid ? policy : allowingNothing<Pick<Policy, 'podSelector' | Direction>>(policy);
}

/** Without what is invalid, so it selects at least the pods that were meant. */
function readPodSelector(value: unknown, report: (message: string) => void): Selector {
  const readers = unlessInvalid(() => requirementsAt(value, 'spec.podSelector'), report) ?? [];
  return readers.flatMap((read) => unlessInvalid(read, report) ?? []);
}

/** An unknown field may be a misspelled `egress` or `policyTypes`. */
function directionsOf({ policyTypes, egress }: JsonObject, hasUnknownField: boolean): readonly Direction[] {
  const types = listAt(policyTypes, 'spec.policyTypes', (item, path) =>
    choiceAt(item, path, ['Ingress', 'Egress']),
  );
  if (types.length > 0) return DIRECTIONS.filter((each) => types.some((type) => type.toLowerCase() === each));
  const hasEgressRules = isList(egress) ? egress.length > 0 : (egress ?? undefined) !== undefined;
  return hasEgressRules || hasUnknownField ? DIRECTIONS : ['ingress'];
}
