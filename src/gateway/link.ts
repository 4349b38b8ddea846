import type { Netns } from '../linux/netns';
import { type KernelAddress, type KernelLink, listAddresses, listLinks } from '../linux/rtnetlink/links';
import { GATEWAY_INTERFACE } from '../model/api/balancer';

/** The link to the balancer's network. */
export function gatewayLink(netns: Netns): KernelLink | undefined {
  return listLinks(netns).find(({ name }) => name === GATEWAY_INTERFACE);
}

export function linkAddresses(netns: Netns): KernelAddress[] {
  const link = gatewayLink(netns);
  return listAddresses(netns).filter(({ linkIndex }) => linkIndex === link?.index);
}
