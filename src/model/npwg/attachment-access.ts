/** Who may use an attachment, where Byway attaches with namespace isolation. */
import { type AttachmentName, splitAttachmentName } from './attachment-name';
import { isDnsLabel } from '../net/dns-name';
import { Annotation, GATEWAY_NAMESPACE } from '../api/names';

const EVERY_NAMESPACE = '*';

/** Whom an attachment admits besides the pods of its own namespace. */
export interface AttachmentAccess {
  /** Its annotation `byway.dev/allowed-namespaces`, as `parseAllowedNamespaces` reads it. */
  readonly allowedNamespaces?: readonly string[];
  /** The names of the LoadBalancers whose `status.network` it is. */
  readonly balancers?: readonly string[];
}

export interface AttachingPod {
  readonly namespace: string;
  readonly name?: string;
}

/** Entries are separated by commas or white space. One that can't be a namespace's name admits nobody. */
export function parseAllowedNamespaces(text: string | undefined): string[] {
  const entries = new Set(text?.split(/[\s,]+/));
  return [...entries].filter((entry) => entry === EVERY_NAMESPACE || isDnsLabel(entry));
}

export function mayAttach(
  pod: AttachingPod,
  attachment: AttachmentName,
  { allowedNamespaces = [], balancers = [] }: AttachmentAccess,
  globalNamespaces: readonly string[],
): boolean {
  const balancer = balancerOfGateway(pod);
  return (
    [pod.namespace, ...globalNamespaces].includes(splitAttachmentName(attachment).namespace) ||
    allowedNamespaces.includes(pod.namespace) ||
    allowedNamespaces.includes(EVERY_NAMESPACE) ||
    (balancer !== undefined && balancers.includes(balancer))
  );
}

/**
 * Only the controller makes pods in the gateways' namespace, and it names each after its balancer. The balancer's
 * list of members would come too late: a pod is listed only after it exists, and never while the agent is down.
 */
export function balancerOfGateway({ namespace, name = '' }: AttachingPod): string | undefined {
  return namespace === GATEWAY_NAMESPACE ? /^(.+)-[0-9a-f]{6}$/.exec(name)?.[1] : undefined;
}

/** Why `mayAttach` refused, as a sentence without its full stop. It doesn't tell whether the attachment exists. */
export function describeRefusal(namespace: string, globalNamespaces: readonly string[]): string {
  const open = [...new Set([namespace, ...globalNamespaces])].join(', ');
  return `namespace isolation allows only attachments in ${open}, and those whose annotation ${Annotation.AllowedNamespaces} lists ${namespace}`;
}

/** The command that opens an attachment to more namespaces, and keeps those that it lists. */
export function commandToOpen(
  attachment: AttachmentName,
  { allowedNamespaces = [] }: AttachmentAccess,
  namespaces: readonly string[],
): string {
  const { namespace, name } = splitAttachmentName(attachment);
  const list = [...new Set([...allowedNamespaces, ...namespaces])].filter(isDnsLabel).join(',');
  return `kubectl annotate --overwrite -n ${namespace} network-attachment-definitions ${name} ${Annotation.AllowedNamespaces}=${list}`;
}
