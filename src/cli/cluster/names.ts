import leven from 'leven';
import { isDnsLabel, isDnsSubdomain } from '../../model/net/dns-name';
import { quote } from '../../model/problem';

export interface NameArgument {
  /** Absent: the command's. */
  readonly namespace?: string;
  readonly name: string;
}

export function parseNamespace(text: string): string {
  // kubectl also takes -n=shop.
  const name = text.trim().replace(/^=/, '');
  if (isDnsLabel(name)) return name;
  throw new Error(`${quote(text)} is not a namespace's name`);
}

/** Reads `[service/][namespace/]name[:port]`, or the Service's DNS name. */
export function parseServiceTarget(text: string): NameArgument & { readonly port?: string } {
  const [, path = '', port] =
    /^(?:(?:svc|services?)\/)?([^:]*)(?::([-a-z0-9]+))?$/.exec(text.trim().toLowerCase()) ?? [];
  const dns = /^([^./]+)\.([^./]+)(?:\.svc(?:\.[^/]*)?)?$/.exec(path);
  const parts = dns ? dns.slice(1).reverse() : path.split('/');
  if (parts.length > 2 || !parts.every(isDnsLabel)) {
    throw new Error(`${quote(text)} names no Service: write it as web, shop/web or web:8080`);
  }
  return { namespace: parts.at(-2), name: parts.at(-1) ?? '', port };
}

/** Reads `[pod/][namespace/]name`. */
export function parsePodName(text: string): NameArgument {
  const [, namespace, name = ''] =
    /^(?:(?:po|pods?)\/)?(?:([^/]*)\/)?([^/]*)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!isDnsLabel(namespace ?? 'none') || !isDnsSubdomain(name)) {
    throw new Error(`${quote(text)} names no pod: write it as client or shop/client`);
  }
  return { namespace, name };
}

export interface ExplainTarget extends NameArgument {
  readonly kind: 'service' | 'pod';
  readonly port?: string;
}

export function isKind(word: string): boolean {
  return /^(po|pods?|svc|services?)$/i.test(word);
}

/** Reads a Service, or a pod after its kind. As for kubectl, a kind may also be a word of its own. */
export function parseTarget(...words: readonly string[]): ExplainTarget {
  if (words.length > (isKind(words[0] ?? '') ? 2 : 1))
    throw new Error(`${quote(words.join(' '))} is more than one name: a client goes after --from`);
  const text = words.join('/');
  return /^\s*(po|pods?)\//i.test(text)
    ? { kind: 'pod', ...parsePodName(text) }
    : { kind: 'service', ...parseServiceTarget(text) };
}

/** Reads `[node/]name`. */
export function parseNodeName(text: string): string {
  const name = text
    .trim()
    .toLowerCase()
    .replace(/^(no|nodes?)\//, '');
  if (isDnsSubdomain(name)) return name;
  throw new Error(`${quote(text)} is not a node's name`);
}

/** The choice that `typed` is probably a typo for. */
export function likelyMeant(typed: string, choices: Iterable<string>): string | undefined {
  const reach = Math.min(2, Math.ceil(typed.length / 2));
  return [...choices]
    .map((choice) => ({ choice, distance: leven(typed, choice) }))
    .filter(({ distance }) => distance <= reach)
    .sort((a, b) => a.distance - b.distance)[0]?.choice;
}
