/**
 * The content of a container's lock file: a line that says what was last applied, and one that lists the pod's slots.
 * It is overwritten in place under that lock, as a rename for each pod would cost more than the change that it records.
 */
import { readSync, writeSync } from 'node:fs';
import { FAMILIES, familyOf, isAddress } from '../model/net/address';
import { isJsonObject, isListOf, isString, type JsonObject, objectInJson } from '../model/typed-json';
import { isDataplaneName } from '../proxy/dataplane';
import { isMac } from '../proxy/gateway/role';
import {
  type AppliedStore,
  type LastApplied,
  NEVER_APPLIED,
  type SectionDigest,
} from '../proxy/last-applied';
import { SLOT_COUNT } from '../proxy/marks';
import type { HeldSlot } from '../proxy/slots';
import type { FileLock } from './file-lock';
import { STATE_VERSION } from './files';

/** The first line always has this length, so a write needs no truncation and no new block. */
const APPLIED_BYTES = 256;
/** More than every slot of both families takes. */
const MAX_SLOTS_BYTES = 64 * 1024;
const EMPTY_SECTION: SectionDigest = { rules: 0, routes: 0 };

let buffer: Buffer | undefined;

/** For one holding of the lock, during which nobody else writes. */
export class LockFileStore implements AppliedStore {
  #lastRead: LastApplied | undefined;

  constructor(private readonly lock: Pick<FileLock, 'fd'>) {}

  readApplied(): LastApplied {
    return (this.#lastRead ??= parseLastApplied(this.#read(0, APPLIED_BYTES)));
  }

  writeApplied(applied: LastApplied): void {
    this.#lastRead = undefined;
    writeSync(this.lock.fd, lastAppliedText(applied), 0);
  }

  readSlots(): HeldSlot[] | undefined {
    return parseHeldSlots(this.#read(APPLIED_BYTES, MAX_SLOTS_BYTES));
  }

  /** Whatever a longer line left after this one is never read. */
  writeSlots(slots: readonly HeldSlot[]): void {
    writeSync(this.lock.fd, heldSlotsText(slots), APPLIED_BYTES);
  }

  #read(offset: number, length: number): string {
    buffer ??= Buffer.allocUnsafeSlow(MAX_SLOTS_BYTES);
    return buffer.toString('utf8', 0, readSync(this.lock.fd, buffer, 0, length, offset));
  }
}

export function lastAppliedText({ dataplanes, digests }: LastApplied): string {
  const content = {
    version: STATE_VERSION,
    backends: dataplanes,
    ...digests.services,
    returnPaths: digests['return-paths'] ?? null,
    policy: digests.policy?.rules ?? null,
  };
  return `${JSON.stringify(content).padEnd(APPLIED_BYTES - 1)}\n`;
}

/** A line that is absent, damaged or newer says nothing, and the next apply is then whole. */
export function parseLastApplied(text: string): LastApplied {
  const content = objectInJson(text);
  if (content?.version !== STATE_VERSION || !isListOf(content.backends, isDataplaneName))
    return NEVER_APPLIED;
  const { backends, returnPaths = EMPTY_SECTION, policy = EMPTY_SECTION.rules } = content;
  return {
    dataplanes: backends,
    digests: {
      services: digestIn(content),
      'return-paths': digestIn(returnPaths),
      policy: digestIn({ ...EMPTY_SECTION, rules: policy }),
    },
  };
}

function digestIn(value: unknown): SectionDigest | undefined {
  const { rules, routes } = isJsonObject(value) ? value : ({} as JsonObject);
  return typeof rules === 'number' && typeof routes === 'number' ? { rules, routes } : undefined;
}

export function heldSlotsText(slots: readonly HeldSlot[]): string {
  return `${JSON.stringify({ slots })}\n`;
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
        isMac(gateway.mac) &&
        isAddress(gateway.address) &&
        familyOf(gateway.address) === family))
  );
}
