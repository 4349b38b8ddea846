import { parseAttachmentName, type AttachmentName } from './attachment-name';
import { INTERFACE_NAME_RULE, isInterfaceName } from '../net/interface-name';
import { Annotation } from '../api/names';
import { parseNetworkOptions, trimmedField, type NetworkOptions } from './network-options';
import { quote } from '../problem';
import { isJsonObject, isList, parseTypedJson } from '../typed-json';

export const MAX_NETWORKS = 256;

/** One entry of a pod's networks annotation. */
export interface NetworkRequest extends NetworkOptions {
  readonly attachment: AttachmentName;
  /** The name that the pod chose, or `net<position>`. */
  readonly interface: string;
}

/** Reads `k8s.v1.cni.cncf.io/networks` in either form. Throws an error that names the bad entry. */
export function parseNetworksAnnotation(text: string | undefined, podNamespace: string): NetworkRequest[] {
  try {
    const entries = entriesOf(text ?? '');
    if (entries.length > MAX_NETWORKS) {
      throw new Error(`${entries.length} networks are more than the limit of ${MAX_NETWORKS}`);
    }
    const requests = entries.map((entry, index) => parseEntry(entry, index + 1, podNamespace));
    refuseConflicts(requests);
    return requests;
  } catch (cause) {
    throw new Error(`read annotation ${Annotation.Networks}`, { cause });
  }
}

/** For an annotation that parses: whether each entry names its interface. Multus may number the others otherwise. */
export function namedEntriesOf(text: string): boolean[] {
  return entriesOf(text).map(
    (entry) => isJsonObject(entry) && trimmedField(entry, 'interface') !== undefined,
  );
}

function entriesOf(text: string): readonly unknown[] {
  if (!/[[{"]/.test(text)) {
    const items = text.split(/[,\r\n]/).map((item) => item.trim());
    return items.filter((item) => item !== '').map(expandShortForm);
  }
  const entries = parseTypedJson(text);
  if (isList(entries)) return entries;
  throw new Error('the JSON form must be a list, such as [{"name": "storage"}]');
}

function expandShortForm(item: string): unknown {
  const [name, ifname, ...rest] = item.split('@');
  if (rest.length > 0 || ifname === '') throw new Error(`${quote(item)} is not [namespace/]name[@interface]`);
  return { name, interface: ifname };
}

function parseEntry(entry: unknown, position: number, podNamespace: string): NetworkRequest {
  try {
    if (!isJsonObject(entry)) throw new Error(`${quote(entry)} is not an object with a "name"`);
    const ifname = trimmedField(entry, 'interface') ?? `net${position}`;
    if (!isInterfaceName(ifname))
      throw new Error(`interface ${quote(ifname)} must be ${INTERFACE_NAME_RULE}`);
    const attachment = qualify(trimmedField(entry, 'name'), trimmedField(entry, 'namespace'), podNamespace);
    return { attachment, interface: ifname, ...parseNetworkOptions(entry) };
  } catch (cause) {
    throw new Error(`entry ${position}`, { cause });
  }
}

function qualify(name: string | undefined, namespace: string | undefined, fallback: string): AttachmentName {
  if (name === undefined) throw new Error('it has no name');
  const attachment = parseAttachmentName(name, namespace ?? fallback);
  if (attachment === undefined) {
    const whole = name.includes('/') ? name : `${namespace ?? fallback}/${name}`;
    throw new Error(`${quote(whole)} is not a namespace/name of lower-case letters, digits, "-" and "."`);
  }
  if (namespace !== undefined && !attachment.startsWith(`${namespace}/`)) {
    throw new Error(`${attachment} contradicts "namespace": ${quote(namespace)}`);
  }
  return attachment;
}

function refuseConflicts(requests: readonly NetworkRequest[]): void {
  for (const [index, request] of requests.entries()) {
    const first = requests.findIndex((other) => other.interface === request.interface);
    if (first < index) {
      throw new Error(`entries ${first + 1} and ${index + 1} both get interface ${request.interface}`);
    }
  }
  const routers = requests.filter((request) => request.defaultRoute !== undefined);
  if (routers.length > 1) {
    throw new Error(
      `${routers.map((request) => request.attachment).join(' and ')} each have "default-route"`,
    );
  }
}
