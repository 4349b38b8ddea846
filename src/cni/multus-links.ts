/** Finding out at ADD which links Multus has made, before any `network-status` says so. */
import { reportedLink } from '../attach/cni-result';
import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { formatAddress } from '../model/net/address';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { readIpam } from '../model/npwg/ipam';
import { namedEntriesOf, parseNetworksAnnotation } from '../model/npwg/networks-annotation';
import type { RecordedLink } from '../model/sandbox-record';
import { addressesOn } from '../proxy/links/identity';
import { type KernelLinks, readLinks } from '../proxy/links/topology';
import { multusDelegatesOf, MultusResults } from '../sandbox/multus-cache';
import { UnusableFile } from '../state/files';
import { Snapshot } from '../state/snapshot';
import type { AddCall } from './call';
import {
  type AskedNetwork,
  type Attachments,
  identifyLinks,
  identifyOwnLink,
  isSourceOf,
  positionOf,
} from './identify-links';
import { annotationOf, namespaceOf, prepare } from './requests';

/** Gives `undefined` if the pod may have links of which nothing can be told yet. The agent then fills them in. */
export async function linksMadeByMultus(call: AddCall): Promise<RecordedLink[] | undefined> {
  if (call.config.network !== undefined) return ownLink(call, call.config.network);
  const listed = multusDelegatesOf(call.containerId);
  if (listed?.length === 0) return [];
  const requests = listed ?? requestsOf(call);
  const kernel = await kernelLinksAt(call.netnsPath);
  if (requests?.length === 0 && !kernel.links.some(({ name }) => positionOf(name))) return [];

  const attachments = attachmentsFor(call, requests?.map(({ attachment }) => attachment) ?? []);
  const links = listed ?? identifyLinks(requests ?? [], call.ifname, kernel, attachments);
  if (links.length === 0) return undefined;
  const results = new MultusResults();
  return links.map(({ attachment, ifname }) => {
    const link = kernel.links.find(({ name }) => name === ifname);
    const cached = link && results.gatewaysOf(call.containerId, ifname, addressesOn(link, kernel));
    const gateways = cached ?? readIpam(attachments.configOf(attachment)).gateways;
    return {
      attachment,
      ifname,
      gateways: cached || gateways.length > 0 ? gateways.map(formatAddress) : undefined,
    };
  });
}

function ownLink(call: AddCall, network: AttachmentName): RecordedLink[] {
  const { containerId, ifname, prevResult } = call;
  const { addresses, gateways } = reportedLink(prevResult, ifname);
  const own = { network, name: call.config.name, ifname, addresses };
  // The list is from the pod's start, and a link that is hot-plugged may have taken a name in it.
  const listed = multusDelegatesOf(containerId)?.find(
    (each) => each.ifname === ifname && isSourceOf(own, each.attachment, each.config),
  );
  const attachments = attachmentsFor(call, [listed?.attachment ?? network]);
  const links = listed ? [{ attachment: listed.attachment, ifname }] : identifyOwnLink(own, attachments);
  const actual = links.find((link) => link.ifname === ifname)?.attachment;
  if (actual !== network)
    call.warn(
      `"network" is ${network}, but ${ifname} is on ${actual ?? 'another network'}: correct Byway's entry in that attachment`,
    );
  return links.map((link) => ({ ...link, gateways: gateways.map(formatAddress) }));
}

function requestsOf(call: AddCall): AskedNetwork[] | undefined {
  const text = annotationOf(call);
  if (text === undefined) return undefined;
  try {
    const requests = parseNetworksAnnotation(text, namespaceOf(call.pod));
    const named = namedEntriesOf(text);
    return requests.map((each, index) => ({
      attachment: each.attachment,
      ifname: named[index] ? each.interface : undefined,
    }));
  } catch (error) {
    // Multus has accepted it, and its network-status will say what it made of it.
    call.warn(describeError(error));
    return undefined;
  }
}

/** An error here fails only a pod that has networks, when its namespace is opened again. */
async function kernelLinksAt(path: string): Promise<KernelLinks> {
  let netns: Netns | undefined;
  try {
    netns = Netns.open(path);
    return netns ? readLinks(netns) : { links: [], addresses: [] };
  } catch {
    return { links: [], addresses: [] };
  } finally {
    await netns?.close();
  }
}

/** The snapshot's, after a running agent has brought it up to date for these. */
function attachmentsFor(call: AddCall, wanted: readonly AttachmentName[]): Attachments {
  if (wanted.length > 0) prepare(call, wanted);
  const snapshot = new Snapshot(call.layout);
  let names: AttachmentName[] | undefined;
  return {
    names: () => (names ??= snapshot.attachmentNames()),
    configOf(name) {
      try {
        return snapshot.attachment(name)?.config;
      } catch (error) {
        // It may be an attachment that this pod has nothing to do with.
        if (error instanceof UnusableFile) return undefined;
        throw error;
      }
    },
  };
}
