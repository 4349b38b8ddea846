import leven from 'leven';
import { parsePodAddressName } from '../../model/api/pod-address';
import { type Address, parsePrefix } from '../../model/net/address';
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

export interface AddressTarget {
  readonly kind: 'address';
  readonly address: Address;
  /** Set if a PodAddress was named. Otherwise every network counts. */
  readonly networkName?: string;
}

/** Empty if the text begins with none. Each may also name a namespace or a Service, and is a kind only before an address. */
export function addressKindOf(text: string): string {
  return /^(?:ip|address(?:es)?|podaddress(?:es)?(?:\.byway\.dev)?)(?=\/|$)/.exec(text)?.[0] ?? '';
}

/** Reads an address as tools print it, or a PodAddress's name. Gives `undefined` for what may name a Service or pod. */
export function parseAddressTarget(...words: readonly string[]): AddressTarget | undefined {
  const whole = words.map((word) => word.trim().toLowerCase()).join('/');
  const kind = addressKindOf(whole);
  if (words.length > (kind ? 2 : 1)) return undefined;
  const text = kind ? whole.slice(kind.length + 1) : whole;
  // No Service's name begins with a digit.
  const named = kind || /^\d/.test(text) ? parsePodAddressName(text) : undefined;
  if (named && (named.networkName !== '' || kind.startsWith('pod'))) return { kind: 'address', ...named };
  const address = named?.address ?? addressIn(text);
  if (address) return { kind: 'address', address };
  if (
    /^(?:(?:\d+\.){2}[\d.]*|\[?[\da-f]*:[\da-f]*:[^/]*)(?:\/\d*)?$/.test(text) ||
    (kind && words.length > 1)
  )
    throw new Error(`${quote(text)} is not an IP address: write it as 192.0.2.5 or 2001:db8::5`);
  return undefined;
}

/** Drops brackets, a port, a zone and a prefix length, and reads `010` as ten, as the ranges' parser does. */
function addressIn(text: string): Address | undefined {
  const bare = text.replace(/^\[(.*)\](?::\d+)?$/, '$1').replace(/%[^/]+/, '');
  const dotted = /^([\d.]+)(?::\d+|(\/\d+))?$/.exec(bare);
  return parsePrefix(
    dotted
      ? dotted
          .slice(1)
          .join('')
          .replace(/\b0+(?=\d)/g, '')
      : bare,
  )?.address;
}

export function isKind(word: string): boolean {
  return /^(po|pods?|svc|services?|ing|ingress(es)?)$/i.test(word);
}

/** Reads `ingress/[namespace/]name`, with the kind as kubectl prints or takes it. Gives `undefined` for another kind. */
export function parseIngressTarget(...words: readonly string[]): NameArgument | undefined {
  const text = words.map((word) => word.trim().toLowerCase()).join('/');
  const [, namespace, name = ''] =
    /^(?:ing|ingress(?:es)?)(?:\.networking\.k8s\.io)?\/(?:([^/]*)\/)?([^/]*)$/.exec(text) ?? [];
  return words.length <= 2 && isDnsLabel(namespace ?? 'none') && isDnsSubdomain(name)
    ? { namespace, name }
    : undefined;
}

/** Reads a Service, or a pod after its kind. As for kubectl, a kind may also be a word of its own. */
export function parseTarget(...words: readonly string[]): ExplainTarget {
  if (words.length > (isKind(words[0] ?? '') ? 2 : 1))
    throw new Error(`${quote(words.join(' '))} is more than one name: a client goes after --from`);
  const text = words.join('/');
  if (!/^\s*(po|pods?)\//i.test(text)) return { kind: 'service', ...parseServiceTarget(text) };
  const [, name = text, port] = /^([^:]*):(.*)$/.exec(text) ?? [];
  return { kind: 'pod', ...parsePodName(name), port };
}

/** Reads a pod's `port[/protocol]`, by number or name. */
export function parsePodPort(text: string): string {
  const typed = text.trim().toLowerCase();
  const [, port = ''] = /^([-a-z0-9]+)(?:\/(?:tcp|udp|sctp))?$/.exec(typed) ?? [];
  if (/[a-z]/.test(port) || (Number(port) >= 1 && Number(port) <= 65_535)) return typed;
  throw new Error(`${quote(text)} names no port: write it as 8080, 53/udp or http`);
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
