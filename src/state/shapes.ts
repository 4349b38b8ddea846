/** Checks of what a state file holds. */
import { hostPrefix, isAddress, type Prefix } from '../model/net/address';
import { isInterfaceName } from '../model/net/interface-name';
import { isJsonObject, isString } from '../model/typed-json';

type Validator = (value: unknown) => boolean;

export const isNumber: Validator = (value) => typeof value === 'number';
export const isPositive: Validator = (value) => typeof value === 'number' && value > 0;
export const isIfname: Validator = (value) => isString(value) && isInterfaceName(value);

export function isPort(value: unknown): value is number {
  return typeof value === 'number' && value === (value & 0xffff);
}

export function isPortRange(value: unknown): boolean {
  return isJsonObject(value) && isPort(value.first) && isPort(value.last) && value.first <= value.last;
}

export function isPrefix(value: unknown): value is Prefix {
  if (!isJsonObject(value)) return false;
  const { address, length } = value;
  return (
    isAddress(address) &&
    typeof length === 'number' &&
    length === (length & 0xff) &&
    length <= hostPrefix(address).length
  );
}

export function optional(check: Validator): Validator {
  return (value) => value === undefined || check(value);
}

export function listOf(check: Validator): Validator {
  return (value) => Array.isArray(value) && value.every(check);
}

export function oneOf(...choices: readonly unknown[]): Validator {
  return (value) => choices.includes(value);
}

/** Has the compiler insist on a check for each field. Unknown fields pass, so a later release may add some. */
export function shape<T>(checks: Record<keyof T, Validator>): (value: unknown) => value is T {
  const entries = Object.entries<Validator>(checks);
  return (value): value is T => isJsonObject(value) && entries.every(([key, check]) => check(value[key]));
}
