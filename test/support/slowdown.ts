const SLOWDOWN = Number(process.env.BYWAY_SLOWDOWN ?? 1);

/** A time limit, lengthened on an emulated processor. */
export function allowing(milliseconds: number): number {
  return milliseconds * SLOWDOWN;
}
