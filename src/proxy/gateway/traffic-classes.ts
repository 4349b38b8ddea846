/** The HTB classes that limit each claim's bandwidth. Pure. */
import { handleOf } from '../../linux/rtnetlink/traffic-control';
import { numberKeys } from './class-numbers';
import type { GatewayShare } from './config';
import type { TrafficClasses } from './role';

export const ROOT_MAJOR = 0x98;
/** A class's number is also the handle of its queue, so all lie between the root's and the kernel's own. */
const FIRST_CLASS = 0x100;
const MAX_SHARES = (0x8000 - FIRST_CLASS) / 2;

type Limited = TrafficClasses & { readonly share: GatewayShare };

/** The shares that have a limit, each with its classes. */
export function classesOf(shares: readonly GatewayShare[]): Limited[] {
  const numbers = numberKeys(
    shares.flatMap(({ name, bitsPerSecond }) => (bitsPerSecond ? [name] : [])).sort(),
    MAX_SHARES,
  );
  return shares.flatMap((share) => {
    const number = numbers.get(share.name);
    if (number === undefined || !share.bitsPerSecond) return [];
    const toBackend = handleOf(ROOT_MAJOR, FIRST_CLASS + number * 2);
    return [{ share, bitsPerSecond: share.bitsPerSecond, toBackend, toClient: toBackend + 1 }];
  });
}
