import type { Condition } from './objects';

export interface ConditionState {
  readonly type: string;
  readonly holds: boolean;
  readonly reason: string;
  readonly message: string;
}

/** Standard conditions. One whose status is as before keeps its time, so an unchanged list compares equal. */
export function nextConditions(
  states: readonly ConditionState[],
  before: readonly Condition[] | undefined,
  observedGeneration: number | undefined,
): Condition[] {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  return states.map(({ type, holds, reason, message }) => {
    const status = holds ? 'True' : 'False';
    const same = before?.find((condition) => condition.type === type && condition.status === status);
    return {
      type,
      status,
      reason,
      message,
      observedGeneration,
      lastTransitionTime: same?.lastTransitionTime ?? now,
    };
  });
}
