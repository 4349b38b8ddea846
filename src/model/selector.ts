import { isDnsSubdomain } from './net/dns-name';
import { quote } from './problem';

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  readonly values: readonly string[];
}

/** Requirements that must all hold. None selects everything. */
export type Selector = readonly Requirement[];

/** The structured form in Kubernetes objects. */
export interface LabelSelector {
  readonly matchLabels?: Labels;
  readonly matchExpressions?: readonly (Omit<Requirement, 'values'> & Partial<Requirement>)[];
}

export type ParsedSelector =
  | { readonly kind: 'parsed'; readonly selector: Selector }
  | { readonly kind: 'invalid'; readonly problem: string };

const NAME = /^[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?$/;
const MAX_TEXT_LENGTH = 16_384;

export function matches(selector: Selector, labels: Labels): boolean {
  return selector.every(({ key, operator, values }) => {
    // "constructor" is a valid label key.
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists' || operator === 'DoesNotExist')
      return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
}

/** An unknown namespace mustn't pass a selector such as `!untrusted` for want of labels. */
export function selectsNamespace(selector: Selector, labels: Labels | undefined): boolean {
  return labels === undefined ? selector.length === 0 : matches(selector, labels);
}

export function fromLabelSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): Selector {
  return [
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({
      key,
      operator: 'In',
      values: [value],
    })),
    ...matchExpressions.map(({ key, operator, values = [] }) => ({ key, operator, values })),
  ];
}

/** Reads what `kubectl -l` takes, such as `app=web,tier in (a,b),!canary`, with any spaces and a trailing comma. */
export function parseSelector(text: string): ParsedSelector {
  if (text.length > MAX_TEXT_LENGTH)
    return { kind: 'invalid', problem: `it is longer than ${MAX_TEXT_LENGTH} characters` };
  const terms = splitTerms(text.replace(/\s+/g, ' '));
  if (terms.at(-1) === '') terms.pop();
  if (terms.length === 0) return { kind: 'invalid', problem: 'it is empty' };
  const selector: Requirement[] = [];
  for (const term of terms) {
    const requirement = parseRequirement(term);
    if (typeof requirement === 'string') return { kind: 'invalid', problem: requirement };
    selector.push(requirement);
  }
  return { kind: 'parsed', selector };
}

/** Splits at the commas outside parentheses. */
function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let open = false;
  for (const piece of text.split(',')) {
    terms.push(open ? `${terms.pop() ?? ''},${piece}` : piece);
    if (/[()]/.test(piece)) open = piece.lastIndexOf('(') > piece.lastIndexOf(')');
  }
  return terms.map((term) => term.trim());
}

/** Returns the problem, if there is one. */
function parseRequirement(term: string): Requirement | string {
  const requirement = splitRequirement(term);
  if (!requirement)
    return `${quote(term)} is none of key=value, key!=value, key in (a,b), key notin (a,b), key and !key`;
  if (!isLabelKey(requirement.key)) return `${quote(requirement.key)} is not a valid label key`;
  const invalid = requirement.values.find((value) => !isLabelValue(value));
  return invalid === undefined ? requirement : `${quote(invalid)} is not a valid label value`;
}

function splitRequirement(term: string): Requirement | undefined {
  const presence = /^(!?) ?([^ !=()]+)$/.exec(term);
  if (presence)
    return { key: presence[2] ?? '', operator: presence[1] ? 'DoesNotExist' : 'Exists', values: [] };
  const match =
    /^([^ !=()]+) ?(==?|!=)([^,]*)$/.exec(term) ?? /^([^ !=()]+) (in|notin) ?\(([^()]*)\)$/.exec(term);
  if (!match) return undefined;
  const [, key = '', sign, list = ''] = match;
  const operator = sign === '!=' || sign === 'notin' ? 'NotIn' : 'In';
  return { key, operator, values: list.split(',').map((value) => value.trim()) };
}

export function isLabelValue(value: string): boolean {
  return value === '' || NAME.test(value);
}

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf('/');
  return (slash < 0 || isDnsSubdomain(key.slice(0, slash))) && NAME.test(key.slice(slash + 1));
}
