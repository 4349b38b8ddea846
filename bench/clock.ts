/** CLOCK_MONOTONIC, which meter.c reads too. */
export function nowMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
