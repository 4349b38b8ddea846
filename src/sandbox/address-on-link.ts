/** An address record's link in the kernel. */
import type { Netns } from '../linux/netns';
import { deleteAddress } from '../linux/rtnetlink/addresses';
import { disableArp, type KernelAddress, listAddresses, listLinks } from '../linux/rtnetlink/links';
import type { AddressRecord } from '../state/address-records';
import { reopenNetns } from './netns-presence';

export async function hasAddressOnLink(record: AddressRecord, root: string): Promise<boolean> {
  return (await inSandbox(record, root, (netns) => addressesOnLink(netns, record).length > 0)) ?? false;
}

/** For a sandbox that its runtime has replaced without a DEL. It would go on answering for the addresses. */
export async function removeAddressesFromLink(record: AddressRecord): Promise<void> {
  await inSandbox(record, '/', (netns) => {
    for (const { linkIndex, address, prefixLength } of addressesOnLink(netns, record))
      deleteAddress(netns, linkIndex, { address, length: prefixLength });
  });
}

/**
 * For the launcher that a guest migrates to, before the interface plugin sets the addresses. Its kernel would announce
 * them and answer for them, and so draw the guest's traffic. Frames that it later bridges are not affected.
 */
export async function silenceLink(record: AddressRecord): Promise<void> {
  await inSandbox(record, '/', (netns) => {
    const link = listLinks(netns).find(({ name }) => name === record.ifname);
    if (link) disableArp(netns, link.index);
  });
}

/** The pod may have the same address on another network, so only the record's own link counts. */
function addressesOnLink(netns: Netns, { ifname, addresses }: AddressRecord): KernelAddress[] {
  const link = listLinks(netns).find(({ name }) => name === ifname);
  return listAddresses(netns).filter(
    ({ linkIndex, address }) => linkIndex === link?.index && addresses.some((own) => own.address === address),
  );
}

async function inSandbox<T>(
  { sandbox }: AddressRecord,
  root: string,
  work: (netns: Netns) => T,
): Promise<T | undefined> {
  const netns = sandbox && reopenNetns(sandbox, root);
  try {
    return netns && work(netns);
  } finally {
    await netns?.close();
  }
}
