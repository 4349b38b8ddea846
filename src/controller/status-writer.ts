import { isDeepStrictEqual } from 'node:util';
import { isApiError } from '../kube/api-error';
import type { KubeClient } from '../kube/client';
import { nextConditions, type ConditionState } from '../kube/conditions';
import type { Informer } from '../kube/informer';
import type { Resource, ResourcePath } from '../kube/resources';
import { describeProblem, type Problem } from '../model/problem';
import type { AnyCustom, Cached } from './caches/custom-resources';

const FINALIZER = 'byway.dev/in-use';

export interface Update<T extends AnyCustom> {
  /** Whether its deletion is to wait. Absent: as before. */
  readonly guarded?: boolean;
  /** Fields that aren't named stay, and those that are `undefined` go. */
  readonly status?: Omit<NonNullable<T['status']>, 'conditions'>;
  readonly conditions?: readonly ConditionState[];
}

/** A condition that holds unless there is a fault. */
export function unlessFault(type: string, reason: string, fault: Problem | undefined): ConditionState {
  return {
    type,
    holds: !fault,
    reason: fault?.reason ?? reason,
    message: fault ? describeProblem(fault) : '',
  };
}

/** Keeps the finalizer and status of one kind of Byway's own resources. */
export class CustomWriter<T extends AnyCustom> {
  constructor(
    private readonly client: KubeClient,
    private readonly resource: Resource<T>,
    private readonly cache: Pick<Informer<object, T>, 'wrote'>,
  ) {}

  /** Makes one write at most, and only to the version that was read: that write's echo brings the next. */
  async update(object: Cached<T>, update: Update<T>, signal: AbortSignal): Promise<void> {
    const { namespace, name, resourceVersion, finalizers, deleting } = object;
    const write = async (subresource: ResourcePath['subresource'], patch: object): Promise<void> => {
      try {
        const answer = await this.client.patch(
          this.resource,
          { namespace, name, subresource },
          patch,
          signal,
        );
        // Without its last finalizer it is gone, whatever the answer shows.
        if (!deleting || answer.metadata.finalizers?.length) this.cache.wrote(answer);
      } catch (error) {
        if (!isApiError(error, 'NotFound')) throw error;
      }
    };

    const others = finalizers.filter((each) => each !== FINALIZER);
    const isGuarded = others.length < finalizers.length;
    // The API server takes no new finalizer once deletion has begun.
    if (isGuarded ? update.guarded === false : update.guarded && !deleting) {
      const wanted = isGuarded ? others : [...others, FINALIZER];
      return write(undefined, { metadata: { resourceVersion, finalizers: wanted } });
    }
    const status = changedFields(object, update);
    if (Object.keys(status).length > 0) await write('status', { metadata: { resourceVersion }, status });
  }
}

function changedFields<T extends AnyCustom>(object: Cached<T>, { status, conditions }: Update<T>): object {
  const before = new Map<string, unknown>(Object.entries(object.status));
  const wanted = {
    ...status,
    ...(conditions && {
      conditions: nextConditions(conditions, object.status.conditions, object.generation),
    }),
  };
  return Object.fromEntries(
    Object.entries(wanted)
      .map(([key, value]) => [key, onTheWire(value)] as const)
      .filter(([key, value]) => !isDeepStrictEqual(value, before.get(key) ?? null)),
  );
}

/** As JSON gives it back: without what is `undefined`, or `null` if the whole is. */
export function onTheWire(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}
