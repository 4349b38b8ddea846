/** Telling which link is on which network where Multus's own list isn't to be had. Pure. */
import type { Address } from '../model/net/address';
import { contains } from '../model/net/address-range';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { type Ipam, readIpam } from '../model/npwg/ipam';
import { type RecordedLink, UNIDENTIFIED } from '../model/sandbox-record';
import { isString, objectInJson, objectsIn } from '../model/typed-json';
import { addressesOn } from '../proxy/links/identity';
import type { KernelLinks } from '../proxy/links/topology';

/** The attachments that the node knows of. Only a pod that is out of the ordinary needs more than its own. */
export interface Attachments {
  readonly names: () => readonly AttachmentName[];
  readonly configOf: (name: AttachmentName) => string | undefined;
}

export interface AskedNetwork {
  readonly attachment: AttachmentName;
  /** Only if the pod chose it. */
  readonly ifname?: string;
}

/** The number in a name that Multus gave. */
export function positionOf(ifname: string): number | undefined {
  const digits = /^net([1-9]\d*)$/.exec(ifname)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/**
 * For a call after all of Multus's delegates. Multus numbers its `defaultNetworks` first and the annotation's after
 * them, so a position in the annotation says nothing until the number of the former is known.
 */
export function identifyLinks(
  requests: readonly AskedNetwork[],
  callIfname: string,
  kernel: KernelLinks,
  attachments: Attachments,
): RecordedLink[] {
  const numbered = new Map(
    kernel.links
      .filter(({ name }) => positionOf(name) && !requests.some(({ ifname }) => ifname === name))
      .map((link) => [link.name, addressesOn(link, kernel)]),
  );
  const names = [...numbered.keys()];
  const certain = countDefaultNetworks(requests, callIfname, names);
  const defaults = certain ?? (areAsPredicted(requests, names) ? 0 : undefined);
  const subnets = new Subnets(attachments);
  const links = requests.map(({ attachment, ifname }, index): RecordedLink => {
    if (ifname !== undefined) return { attachment, ifname };
    const counted = defaults === undefined ? UNIDENTIFIED : `net${defaults + index + 1}`;
    if (certain !== undefined) return { attachment, ifname: counted };
    const addresses = numbered.get(counted);
    if (addresses && !subnets.contradict(attachment, addresses)) return { attachment, ifname: counted };
    const twins = requests.flatMap((each, at) => (each.attachment === attachment && !each.ifname ? at : []));
    const inSubnet = [...numbered].flatMap(([name, own]) => (subnets.hold(attachment, own) ? name : []));
    const found = inSubnet.length === twins.length ? inSubnet[twins.indexOf(index)] : undefined;
    // A name that was counted and that no link has is a device's that the kernel doesn't drive.
    return { attachment, ifname: found ?? (addresses ? UNIDENTIFIED : counted) };
  });
  const isShared = ({ ifname }: RecordedLink): boolean =>
    links.filter((link) => link.ifname === ifname).length > 1;
  const asked = links.map((link) => (isShared(link) ? { ...link, ifname: UNIDENTIFIED } : link));
  const unasked = [...numbered].filter(([name]) => !asked.some(({ ifname }) => ifname === name));
  const others = unasked.flatMap(([name, addresses]) => subnets.identify(name, addresses));
  return [
    ...others.filter(({ attachment }) => !asked.some((link) => link.attachment === attachment)),
    ...asked,
  ];
}

function countDefaultNetworks(
  requests: readonly AskedNetwork[],
  callIfname: string,
  numbered: readonly string[],
): number | undefined {
  // The auxiliary chain is numbered as one more delegate, which makes no link.
  const own = numbered.includes(callIfname) ? undefined : positionOf(callIfname);
  return own !== undefined && own > requests.length ? own - 1 - requests.length : undefined;
}

function areAsPredicted(requests: readonly AskedNetwork[], numbered: readonly string[]): boolean {
  const predicted = requests.flatMap(({ ifname }, index) => (ifname ? [] : `net${index + 1}`));
  return predicted.length === numbered.length && predicted.every((name) => numbered.includes(name));
}

/** A call of Byway's entry inside an attachment. */
export interface AttachmentCall {
  /** The entry's `network` key, which may have been copied from another attachment. */
  readonly network: AttachmentName;
  /** The config's `name`. */
  readonly name: string;
  readonly ifname: string;
  readonly addresses: readonly Address[];
}

/** Whether an attachment's config is the one that this call came from. */
export function isSourceOf(
  { network, name }: AttachmentCall,
  attachment: AttachmentName,
  text: string | undefined,
): boolean {
  const config = objectInJson(text);
  const hasEntry = objectsIn(config?.plugins).some(
    (entry) => isString(entry.network) && entry.network.trim() === network,
  );
  // A config without a name takes the object's.
  return (
    hasEntry &&
    (isString(config?.name) && config.name !== '' ? config.name === name : attachment.endsWith(`/${name}`))
  );
}

export function identifyOwnLink(call: AttachmentCall, attachments: Attachments): RecordedLink[] {
  const { network, ifname, addresses } = call;
  const subnets = new Subnets(attachments);
  const fits = (name: AttachmentName): boolean =>
    isSourceOf(call, name, attachments.configOf(name)) && !subnets.contradict(name, addresses);
  if (fits(network)) return [{ attachment: network, ifname }];
  const sources = attachments.names().filter(fits);
  if (sources.length > 0)
    return sources.map((attachment) => ({
      attachment,
      ifname: sources.length === 1 ? ifname : UNIDENTIFIED,
    }));
  return subnets.contradict(network, addresses)
    ? [{ attachment: network, ifname: UNIDENTIFIED }, ...subnets.identify(ifname, addresses)]
    : [{ attachment: network, ifname }];
}

/** What the attachments' IPAM configs say of a link's addresses. */
class Subnets {
  readonly #ranges = new Map<AttachmentName, Ipam['ranges']>();

  constructor(private readonly attachments: Attachments) {}

  hold(attachment: AttachmentName, addresses: readonly Address[]): boolean {
    return this.#rangesOf(attachment).some((range) => addresses.some((address) => contains(range, address)));
  }

  /** Whether they come from another attachment's ranges, and not from this one's. Without ranges it may give any. */
  contradict(attachment: AttachmentName, addresses: readonly Address[]): boolean {
    return (
      this.#rangesOf(attachment).length > 0 &&
      !this.hold(attachment, addresses) &&
      this.#holdersOf(addresses).length > 0
    );
  }

  /** The networks that a link may be on. It is sure only if no other attachment could have given the addresses. */
  identify(ifname: string, addresses: readonly Address[]): RecordedLink[] {
    const holders = this.#holdersOf(addresses);
    const isSure =
      holders.length === 1 && this.attachments.names().every((name) => this.#rangesOf(name).length > 0);
    return holders.map((attachment) => ({ attachment, ifname: isSure ? ifname : UNIDENTIFIED }));
  }

  #holdersOf(addresses: readonly Address[]): AttachmentName[] {
    return this.attachments.names().filter((name) => this.hold(name, addresses));
  }

  #rangesOf(attachment: AttachmentName): Ipam['ranges'] {
    const ranges = this.#ranges.get(attachment) ?? readIpam(this.attachments.configOf(attachment)).ranges;
    this.#ranges.set(attachment, ranges);
    return ranges;
  }
}
