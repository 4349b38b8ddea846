import { type AttachmentName, parseAttachmentName } from './attachment-name';
import { isInterfaceName } from '../net/interface-name';
import { quote } from '../problem';

export interface HostLink {
  readonly attachment: AttachmentName;
  readonly ifname: string;
}

/** Reads a comma list of `[namespace/]name:interface`. Throws an error that names the bad entry. */
export function parseHostNetworks(text: string): HostLink[] {
  const entries = text.split(',').filter((entry) => entry.trim() !== '');
  return entries.map((entry) => {
    const [network = '', ifname = '', ...rest] = entry.split(':').map((part) => part.trim());
    const attachment = parseAttachmentName(network, 'default');
    if (attachment !== undefined && isInterfaceName(ifname) && rest.length === 0)
      return { attachment, ifname };
    throw new Error(`${quote(entry.trim())} is not namespace/name:interface`);
  });
}
