/** A sandbox's slots, as one line of JSON after the stamp in its lock file. */
import { readSync, writeSync } from 'node:fs';
import { FAMILIES, familyOf, isAddress } from '../model/net/address';
import { isJsonObject, isListOf, isString, objectInJson } from '../model/typed-json';
import { SLOT_COUNT } from '../proxy/marks';
import type { HeldSlot } from '../proxy/slots';
import type { FileLock } from './lock';
import { STAMP_BYTES } from './last-applied';

/** More than every slot of both families takes. */
const MAX_BYTES = 64 * 1024;
let buffer: Buffer | undefined;

export function heldSlotsText(slots: readonly HeldSlot[]): string {
  return `${JSON.stringify({ slots })}\n`;
}

/** Whatever a longer line left after this one is never read. */
export function writeHeldSlots(lock: Pick<FileLock, 'fd'>, text: string): void {
  writeSync(lock.fd, text, STAMP_BYTES);
}

export function readHeldSlots(lock: Pick<FileLock, 'fd'>): HeldSlot[] | undefined {
  buffer ??= Buffer.allocUnsafeSlow(MAX_BYTES);
  return parseHeldSlots(buffer.toString('utf8', 0, readSync(lock.fd, buffer, 0, MAX_BYTES, STAMP_BYTES)));
}

/** Gives `undefined` for a line that is absent or damaged. */
export function parseHeldSlots(text: string): HeldSlot[] | undefined {
  const slots = text === '' ? undefined : objectInJson(text.split('\n', 1)[0])?.slots;
  if (!isListOf(slots, isHeldSlot)) return undefined;
  return new Set(slots.map(({ family, slot }) => `${family} ${slot}`)).size === slots.length
    ? slots
    : undefined;
}

function isHeldSlot(value: unknown): value is HeldSlot {
  if (!isJsonObject(value)) return false;
  const { family, slot, interfaces, gateway } = value;
  return (
    FAMILIES.some((each) => each === family) &&
    typeof slot === 'number' &&
    slot === (slot & (SLOT_COUNT - 1)) &&
    isListOf(interfaces, isString) &&
    (gateway === undefined ||
      (isJsonObject(gateway) &&
        isString(gateway.mac) &&
        /^[0-9a-f]{12}$/.test(gateway.mac) &&
        isAddress(gateway.address) &&
        familyOf(gateway.address) === family))
  );
}
