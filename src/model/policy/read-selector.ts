import { createHash } from 'node:crypto';
import { quote } from '../problem';
import { isLabelKey, isLabelValue, type Requirement, type Selector } from '../selector';
import { choiceAt, InvalidField, listAt, objectAt } from './fields';
import { ALL_PODS, type PeerSelector, podsOfNamespace } from './peer-selector';

const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;
const NAME_LABEL = 'kubernetes.io/metadata.name';
/** 96 bits, so that nobody can write a selector that has the ID of another's. */
const ID_LENGTH = 16;

const listIds = new WeakMap<readonly string[], string>();

export function readSelector(value: unknown, path: string): Selector {
  return requirementsAt(value, path).map((read) => read());
}

/** A reader for each, so that a caller can keep those that are valid. */
export function requirementsAt(value: unknown, path: string): (() => Requirement)[] {
  const { matchLabels = {}, matchExpressions } = objectAt(value, path, ['matchLabels', 'matchExpressions']);
  const labelsPath = `${path}.matchLabels`;
  objectAt(matchLabels, labelsPath);
  return [
    ...Object.entries(matchLabels as object).map(([key, each]) => (): Requirement => ({
      key: keyAt(key, labelsPath),
      operator: 'In',
      values: [valueAt(each, `${labelsPath}.${key}`)],
    })),
    ...listAt(matchExpressions, `${path}.matchExpressions`, (item, at) => () => readExpression(item, at)),
  ];
}

function readExpression(value: unknown, path: string): Requirement {
  const fields = objectAt(value, path, ['key', 'operator', 'values']);
  const operator = choiceAt(fields.operator, `${path}.operator`, OPERATORS);
  const values = listAt(fields.values, `${path}.values`, valueAt);
  const needsValues = operator === 'In' || operator === 'NotIn';
  if (needsValues !== values.length > 0)
    throw new InvalidField(`${path}.values`, `must ${needsValues ? 'not ' : ''}be empty for ${operator}`);
  return { key: keyAt(fields.key, `${path}.key`), operator, values: [...new Set(values)].sort() };
}

function keyAt(value: unknown, path: string): string {
  if (typeof value === 'string' && isLabelKey(value.trim())) return value.trim();
  throw new InvalidField(path, `has ${quote(value)}, which is no valid label key`);
}

/** YAML reads an unquoted `1` or `true` as no string. */
function valueAt(value: unknown, path: string): string {
  const isUnquoted = typeof value === 'boolean' || Number.isSafeInteger(value);
  const text = isUnquoted ? JSON.stringify(value) : value;
  if (typeof text === 'string' && isLabelValue(text.trim())) return text.trim();
  throw new InvalidField(path, `is ${quote(value)}, which is no valid label value`);
}

export function peerSelectorOf(namespaces: string | Selector, pods: Selector): PeerSelector {
  const scope = typeof namespaces === 'string' ? namespaces : (onlyNameIn(namespaces) ?? sorted(namespaces));
  if (pods.length === 0 && typeof scope === 'string') return podsOfNamespace(scope);
  if (pods.length === 0 && scope.length === 0) return ALL_PODS;
  const selector = { namespaces: scope, pods: sorted(pods) };
  return { id: idOf(selector), ...selector };
}

/** Its ID is that of no policy for other attachments, which would else get these peers too. */
export function across(attachments: readonly string[], selector: PeerSelector): PeerSelector {
  if (attachments.length < 2) return selector;
  const ofList = listIds.get(attachments) ?? idOf(attachments.toSorted());
  listIds.set(attachments, ofList);
  return { ...selector, id: idOf([selector.id, ofList]), across: true };
}

function idOf(content: object): string {
  return createHash('sha256').update(JSON.stringify(content)).digest('base64url').slice(0, ID_LENGTH);
}

/** The API server keeps that label on every namespace. A selector for one namespace is cheaper to follow. */
function onlyNameIn([first, ...others]: Selector): string | undefined {
  const isName = first?.key === NAME_LABEL && first.operator === 'In' && first.values.length === 1;
  return isName && others.length === 0 && first.values[0] !== '' ? first.values[0] : undefined;
}

function sorted(selector: Selector): Selector {
  return selector.toSorted((a, b) => (`${a.key} ${a.operator}` < `${b.key} ${b.operator}` ? -1 : 1));
}
