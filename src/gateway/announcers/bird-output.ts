/** Reads what BIRD says of its sessions. Pure. */
import { type Address, FAMILIES, type Family, formatAddress } from '../../model/net/address';
import { protocolName } from './bird-config';

export interface BirdSession {
  readonly isEstablished: boolean;
  readonly families: readonly Family[];
  readonly bfd: boolean;
  /** In BIRD's words. */
  readonly lastError: string;
}

/** Takes the answers to `show protocols all` and `show bfd sessions`. */
export function parseSessions(allProtocols: string, bfd: string): (peer: Address) => BirdSession {
  const protocols = allProtocols.split(/^1002-/m);
  return (peer) => {
    const text = protocols.find((each) => each.startsWith(`${protocolName(peer)} `)) ?? '';
    const isEstablished = /BGP state: +Established/.test(text);
    const isUp = (family: Family): boolean => new RegExp(`Channel ${family}\\s+State: +UP`, 'i').test(text);
    return {
      isEstablished,
      families: isEstablished ? FAMILIES.filter(isUp) : [],
      bfd: isEstablished && bfd.split('\n').some((line) => isBfdUp(line, peer)),
      lastError: /Last error: +(.*)/.exec(text)?.[1] ?? '',
    };
  };
}

function isBfdUp(line: string, peer: Address): boolean {
  const [address, , state] = line.trim().split(/ +/);
  return address === formatAddress(peer) && state === 'Up';
}
