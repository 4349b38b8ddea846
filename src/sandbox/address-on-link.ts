/** Whether the sandbox of an address record still has the addresses in the kernel. */
import type { Netns } from '../linux/netns';
import { deleteAddress } from '../linux/rtnetlink/addresses';
import { type KernelAddress, listAddresses, listLinks } from '../linux/rtnetlink/links';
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
