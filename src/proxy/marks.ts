/** The numbers by which Byway knows its own routes, rules and connections in a namespace. */

export const ROUTE_PROTOCOL = 98;
/** Not the default, so that a pod's own route to the same address is never the twin of ours. */
export const ROUTE_METRIC = 98;
export const OUTSIDE_ROUTE_METRIC = 99;
/** A retired route has this many times the metric that it had. */
export const RETIRED_METRIC_FACTOR = 100;
export const POLICY_PRIORITY = 980;

/** The bits of the packet and connection marks that are Byway's. Meshes use the low ones. */
export const MARK_MASK = 0xff000000;
const MARK_STEP = 0x01000000;
const FIRST_MARK = 0x80000000;
const FIRST_TABLE = 9800;
export const SLOT_COUNT = 128;
/** A pod's networks take their slots from the bottom. */
export const FIRST_RETURN_SLOT = SLOT_COUNT / 2;

export function markOf(slot: number): number {
  return FIRST_MARK + slot * MARK_STEP;
}

/** For a bridged frame that a policy is yet to judge. These lie below the slots' marks, and are as few. */
export function bridgeMarkOf(position: number): number | undefined {
  const mark = (position + 1) * MARK_STEP;
  return mark < FIRST_MARK ? mark : undefined;
}

export function slotOfMark(mark: number): number {
  return Math.floor((mark - FIRST_MARK) / MARK_STEP);
}

export function isOurMark(mark: number): boolean {
  return mark >= FIRST_MARK;
}

export function routingTableOf(slot: number): number {
  return FIRST_TABLE + slot;
}

export function isOurTable(table: number): boolean {
  return table >= FIRST_TABLE && table < FIRST_TABLE + SLOT_COUNT;
}
