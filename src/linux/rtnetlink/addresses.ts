import { familyOf, type Prefix } from '../../model/net/address';
import { FAMILY_NUMBER } from '../address-family';
import { encode, NLM_F } from '../netlink/writer';
import type { Netns } from '../netns';

const RTM_NEWADDR = 20;
const RTM_DELADDR = 21;
const IFA_LOCAL = 2;
const IFA_F_NODAD = 0x2;

/** Usable at once, without duplicate address detection. Leaves one that is there as it is. */
export function addAddress(netns: Netns, linkIndex: number, address: Prefix): void {
  const adding = request(RTM_NEWADDR, NLM_F.CREATE | NLM_F.EXCL, linkIndex, address);
  netns.route.execute('add an address', adding, ['EEXIST']);
}

export function deleteAddress(netns: Netns, linkIndex: number, address: Prefix): void {
  netns.route.execute('delete an address', request(RTM_DELADDR, 0, linkIndex, address), ['EADDRNOTAVAIL']);
}

function request(type: number, flags: number, linkIndex: number, { address, length }: Prefix): Buffer {
  return encode((writer) =>
    writer.message(type, flags, () => {
      writer.raw([FAMILY_NUMBER[familyOf(address)], length, IFA_F_NODAD, 0]);
      writer.word(linkIndex);
      writer.hex(IFA_LOCAL, address);
    }),
  );
}
