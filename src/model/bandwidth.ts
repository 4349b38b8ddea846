/** Bits per second, as a number or a quantity such as `500M`. */
export type Bandwidth = string | number;

const DECIMAL = { T: 1e12, G: 1e9, M: 1e6, k: 1e3 };
const UNITS: Readonly<Record<string, number>> = {
  ...DECIMAL,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** Reads what the CRDs admit. Anything else, and nothing, is 0. */
export function bitsPerSecond(bandwidth: Bandwidth | undefined): number {
  const [, number = '0', unit = ''] = /^(\d+(?:\.\d+)?)(k|Ki|[MGT]i?)?$/.exec(String(bandwidth)) ?? [];
  return Math.min(Math.round(Number(number) * (UNITS[unit] ?? 1)), Number.MAX_SAFE_INTEGER);
}

/** In the largest unit that leaves a whole number. */
export function formatBandwidth(bits: number): string {
  const [unit, size] = Object.entries(DECIMAL).find(([, each]) => bits > 0 && bits % each === 0) ?? ['', 1];
  return `${bits / size}${unit}`;
}
