/**
 * The pod condition in which a node's agent lists the pod's secondary addresses. Policies go by it, as whoever may
 * edit a pod can write its annotations, but not its status.
 */
import { type Address, formatAddress, parseAddress, parseAddresses } from '../net/address';
import { type AttachmentName, isAttachmentName } from '../npwg/attachment-name';
import { objectInJson, objectsIn, stringsIn } from '../typed-json';

export const ADDRESS_CONDITION = 'byway.dev/Addresses';

export interface LinkAddresses {
  readonly attachment: AttachmentName;
  /** What the link had before any container ran. */
  readonly given: readonly Address[];
  /** What else the kernel has on it. */
  readonly late: readonly Address[];
}

/** Gives the condition's `message`. `podIP` tells the sandbox from the pod's earlier ones. */
export function formatAddressCondition(podIP: Address | undefined, links: readonly LinkAddresses[]): string {
  const spelled = (addresses: readonly Address[]): string[] | undefined =>
    addresses.length > 0 ? addresses.map(formatAddress) : undefined;
  return JSON.stringify({
    podIP: podIP && formatAddress(podIP),
    links: links.map(({ attachment, given, late }) => ({
      attachment,
      given: spelled(given),
      late: spelled(late),
    })),
  });
}

/** The `status` of a strategic merge patch. */
export function addressConditionPatch(message: string): object {
  return { conditions: [{ type: ADDRESS_CONDITION, status: 'True', message }] };
}

interface StatusFields {
  readonly conditions?: readonly { readonly type: string; readonly message?: string }[];
  readonly podIPs?: readonly { readonly ip: string }[];
}

export function addressConditionIn(status: StatusFields | undefined): string | undefined {
  return status?.conditions?.find(({ type }) => type === ADDRESS_CONDITION)?.message;
}

/** None if it describes another sandbox than the kubelet does. */
export function linkAddressesIn(status: StatusFields | undefined): LinkAddresses[] {
  const { podIP, links } = objectInJson(addressConditionIn(status)) ?? {};
  const [own, primary] = [parseAddress(String(podIP)), parseAddresses(status?.podIPs?.map(({ ip }) => ip))];
  if (own && primary.length > 0 && !primary.includes(own)) return [];
  return objectsIn(links).flatMap(({ attachment, given, late }) =>
    isAttachmentName(attachment)
      ? { attachment, given: parseAddresses(stringsIn(given)), late: parseAddresses(stringsIn(late)) }
      : [],
  );
}
