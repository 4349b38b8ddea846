import { parseQuantity } from '../quantity';

/** Bits per second, as a number or a quantity such as `500M`. */
export type Bandwidth = string | number;

const DECIMAL = { T: 1e12, G: 1e9, M: 1e6, k: 1e3 };

/** What is no quantity, and nothing, is 0. */
export function bitsPerSecond(bandwidth: Bandwidth | undefined): number {
  return Math.min(Math.round(parseQuantity(String(bandwidth)) ?? 0), Number.MAX_SAFE_INTEGER);
}

/** In the largest unit that leaves a whole number. */
export function formatBandwidth(bits: number): string {
  const [unit, size] = Object.entries(DECIMAL).find(([, each]) => bits > 0 && bits % each === 0) ?? ['', 1];
  return `${bits / size}${unit}`;
}
