/** Finds the annotations and labels that were meant for Byway and have no effect. */
import leven from 'leven';
import { type Problem, quote } from '../problem';
import { Annotation, Label, MANAGER } from './names';
import type { Labels } from '../selector';

export type ObjectKind =
  | 'Service'
  | 'Pod'
  | 'Ingress'
  | 'Namespace'
  | 'NetworkAttachmentDefinition'
  | 'PodNetwork'
  | 'AddressPool'
  | 'LoadBalancerClass'
  | 'LoadBalancer'
  | 'LoadBalancerClaim';

interface LabelsAndAnnotations {
  readonly labels?: Labels;
  readonly annotations?: Labels;
}

type Field = 'annotation' | 'label';

interface KnownKey {
  readonly key: string;
  readonly field: Field;
  readonly kind: ObjectKind;
  /** Byway writes it itself, so nobody is told to. */
  readonly internal?: true;
}

/** The annotations of a gateway pod. */
export const GatewayAnnotation = {
  Revision: 'byway.dev/revision',
  Addresses: 'byway.dev/addresses',
} as const;

const OWN_KEYS: readonly KnownKey[] = [
  { key: Annotation.Selector, field: 'annotation', kind: 'Service' },
  { key: Annotation.Visibility, field: 'annotation', kind: 'Service' },
  { key: Annotation.Claim, field: 'annotation', kind: 'Service' },
  { key: Annotation.Claim, field: 'annotation', kind: 'Ingress' },
  { key: Annotation.AllowedNamespaces, field: 'annotation', kind: 'NetworkAttachmentDefinition' },
  { key: Label.Dmz, field: 'label', kind: 'Namespace' },
  { key: Annotation.Portals, field: 'annotation', kind: 'Service', internal: true },
  { key: Annotation.PodStatus, field: 'annotation', kind: 'Pod', internal: true },
  { key: GatewayAnnotation.Revision, field: 'annotation', kind: 'Pod', internal: true },
  { key: GatewayAnnotation.Addresses, field: 'annotation', kind: 'Pod', internal: true },
  { key: Label.Announcer, field: 'label', kind: 'Pod', internal: true },
  { key: Label.Balancer, field: 'label', kind: 'Pod', internal: true },
  { key: Label.IngressProxy, field: 'label', kind: 'Pod', internal: true },
  { key: Label.IngressProxy, field: 'label', kind: 'Service', internal: true },
  { key: Label.Class, field: 'label', kind: 'LoadBalancer', internal: true },
];
const SETTABLE_KEYS = OWN_KEYS.filter(({ internal }) => !internal);

/** Others' keys that Byway reads. Only a near miss on the same kind of object is reported. */
const SHARED_KEYS: readonly KnownKey[] = [
  { key: Label.ProxyName, field: 'label', kind: 'Service' },
  { key: Annotation.ServiceNetwork, field: 'annotation', kind: 'Service' },
  { key: Annotation.Networks, field: 'annotation', kind: 'Pod' },
  { key: Annotation.ResourceName, field: 'annotation', kind: 'NetworkAttachmentDefinition' },
];
const KNOWN_KEYS = [...OWN_KEYS, ...SHARED_KEYS];

/** One object mustn't make Events by the thousand. */
const MAX_PROBLEMS = 8;
const MAX_TYPOS = 2;
const STEM_LENGTH = 5;

interface StrayKey {
  readonly key: string;
  readonly value: string;
  readonly field: Field;
  readonly meant: KnownKey | undefined;
}

export function keyProblems(kind: ObjectKind, metadata: LabelsAndAnnotations): Problem[] {
  const isVisibilitySet = metadata.annotations?.[Annotation.Visibility] !== undefined;
  return strayKeys(kind, metadata)
    .slice(0, MAX_PROBLEMS)
    .map((stray) => {
      const { key, value, field, meant } = stray;
      const closes =
        kind === 'Service' &&
        meant?.key === Annotation.Visibility &&
        !isVisibilitySet &&
        value.trim() !== 'cluster';
      const guess = meant && meant.key !== key ? ` (did you mean ${meant.key}?)` : '';
      const effect = closes ? ", so for now only the Service's own namespace reaches it" : '';
      return {
        reason: field === 'label' ? 'UnknownLabel' : 'UnknownAnnotation',
        dedupKey: key,
        cause: `The ${field} ${quote(key)} is not one that Byway reads on ${withArticle(kind)}${guess}${effect}`,
        cure: cureFor(kind, stray),
      };
    });
}

/** The values of the keys that were meant to be `key`, but are misspelled or in the wrong field. */
export function misplacedValues(kind: ObjectKind, metadata: LabelsAndAnnotations, key: string): string[] {
  return strayKeys(kind, metadata).flatMap(({ meant, value }) => (meant?.key === key ? value : []));
}

/** Whether a key's prefix is Byway's, or a typo for it such as `byway.io` or `biway.dev`. */
export function isNearPrefix(prefix: string): boolean {
  return prefix.split(/[.-]/).includes('byway') || isWithin(MAX_TYPOS, prefix, MANAGER);
}

function cureFor(kind: ObjectKind, { meant }: StrayKey): string {
  if (meant) {
    const place = meant.kind === kind ? '' : ` on the ${meant.kind}`;
    return `Replace it with the ${meant.field} ${meant.key}${place}`;
  }
  const choices = SETTABLE_KEYS.filter((each) => each.kind === kind).map(({ key }) => key);
  return choices.length > 0 ? `Remove it, or use ${choices.join(' or ')}` : 'Remove it';
}

function withArticle(noun: string): string {
  return `${/^[AI]/.test(noun) ? 'an' : 'a'} ${noun}`;
}

function strayKeys(kind: ObjectKind, { annotations = {}, labels = {} }: LabelsAndAnnotations): StrayKey[] {
  const strayIn = (field: Field, entries: Labels): StrayKey[] =>
    Object.entries(entries).flatMap(([key, value]) => {
      if (KNOWN_KEYS.some((each) => each.key === key && each.field === field && each.kind === kind))
        return [];
      const lower = key.toLowerCase();
      const meant = meantBy(lower, kind);
      return meant || lower.startsWith(`${MANAGER}/`) ? { key, value, field, meant } : [];
    });
  return [...strayIn('annotation', annotations), ...strayIn('label', labels)];
}

function meantBy(key: string, kind: ObjectKind): KnownKey | undefined {
  const shared = SHARED_KEYS.find(
    (each) => each.kind === kind && isWithin(MAX_TYPOS, key, each.key.toLowerCase()),
  );
  if (shared) return shared;
  if (OWN_KEYS.some((each) => each.internal && each.key === key)) return undefined;
  // Without a slash, as in byway.dev.visibility.
  const [, prefix = '', name = ''] =
    /^(.*)\/(.*)$/.exec(key) ?? /^(byway(?:[._-]dev)?)[._-](.*)$/.exec(key) ?? [];
  if (!isNearPrefix(prefix)) return undefined;
  const candidates = [...SETTABLE_KEYS, ...SHARED_KEYS.filter((each) => each.kind === kind)].filter(
    (each) => each.kind === kind || !SETTABLE_KEYS.some((own) => own.key === each.key && own.kind === kind),
  );
  const nameOf = (each: KnownKey): string => each.key.slice(each.key.indexOf('/') + 1).toLowerCase();
  // Under another prefix the key may well be another program's, so the name must be closer.
  if (prefix !== MANAGER)
    return candidates.find((each) =>
      isWithin(Math.min(MAX_TYPOS, nameOf(each).length / 4), name, nameOf(each)),
    );
  return (
    candidates.find((each) =>
      isWithin(Math.min(MAX_TYPOS + 1, nameOf(each).length / 2.5), name, nameOf(each)),
    ) ?? candidates.find((each) => name.startsWith(nameOf(each).slice(0, STEM_LENGTH)))
  );
}

function isWithin(typos: number, typed: string, known: string): boolean {
  return Math.abs(typed.length - known.length) <= typos && leven(typed, known) <= typos;
}
