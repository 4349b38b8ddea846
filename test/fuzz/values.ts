/** What a valid value is, said without the code under test. */
import assert from 'node:assert/strict';
import { z } from 'zod';

export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
export const SUBDOMAIN = /^(?=.{1,253}$)(?!.*(\.[.-]|-\.))[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;
export const ATTACHMENT = /^[a-z0-9-]{1,63}\/[a-z0-9][a-z0-9.-]{0,252}$/;
export const INTERFACE = /^(?!\.\.?$)[^\s/:%\p{Cc}]{1,15}$/u;
export const ADDRESS = /^([0-9a-f]{8}|[0-9a-f]{32})$/;

/** Annotations or labels. */
export const strings = z.record(z.string(), z.string());

export function assertInteger(value: unknown, min: number, max: number): void {
  const isWithin = typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max;
  assert(isWithin, `${JSON.stringify(value)} is no whole number from ${min} to ${max}`);
}

export function assertPrefix({ address, length }: { address: string; length: number }): void {
  assert.match(address, ADDRESS);
  assertInteger(length, 0, address.length * 4);
}
