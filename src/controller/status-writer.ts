import { isDeepStrictEqual } from 'node:util';
import { isApiError } from '../kube/api-error';
import type { KubeClient } from '../kube/client';
import { nextConditions, type ConditionState } from '../kube/conditions';
import type { Informer } from '../kube/informer';
import type { Resource, ResourcePath } from '../kube/resources';
import { FINALIZER } from '../model/api/names';
import { describeProblem, type Problem } from '../model/problem';
import type { CustomResource, Cached } from './caches/custom-resources';

export interface StatusUpdate<T extends CustomResource> {
  /** Whether it is to have our finalizer. Absent: as before. */
  readonly blocksDeletion?: boolean;
  /** Fields that aren't named stay, and those that are `undefined` go. */
  readonly status?: Omit<NonNullable<T['status']>, 'conditions'>;
  readonly conditions?: readonly ConditionState[];
}

/** A condition that holds unless there is a problem. */
export function trueUnless(type: string, reason: string, problem: Problem | undefined): ConditionState {
  return {
    type,
    holds: !problem,
    reason: problem?.reason ?? reason,
    message: problem ? describeProblem(problem) : '',
  };
}

/** Keeps the finalizer and status of one kind of Byway's own resources. */
export class StatusWriter<T extends CustomResource> {
  constructor(
    private readonly client: KubeClient,
    private readonly resource: Resource<T>,
    private readonly cache: Pick<Informer<object, T>, 'wrote'>,
  ) {}

  /** Makes one write at most, and only to the version that was read: that write's echo brings the next. */
  async update(object: Cached<T>, update: StatusUpdate<T>, signal: AbortSignal): Promise<void> {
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
    const hasFinalizer = others.length < finalizers.length;
    // The API server takes no new finalizer once deletion has begun.
    if (hasFinalizer ? update.blocksDeletion === false : update.blocksDeletion && !deleting) {
      const wanted = hasFinalizer ? others : [...others, FINALIZER];
      return write(undefined, { metadata: { resourceVersion, finalizers: wanted } });
    }
    const status = changedFields(object, update);
    if (Object.keys(status).length > 0) await write('status', { metadata: { resourceVersion }, status });
  }
}

function changedFields<T extends CustomResource>(
  object: Cached<T>,
  { status, conditions }: StatusUpdate<T>,
): object {
  const before = new Map<string, unknown>(Object.entries(object.status));
  const wanted = {
    ...status,
    ...(conditions && {
      conditions: nextConditions(conditions, object.status.conditions, object.generation),
    }),
  };
  return Object.fromEntries(
    Object.entries(wanted)
      .map(([key, value]) => [key, jsonRoundTrip(value)] as const)
      .filter(([key, value]) => !isDeepStrictEqual(value, before.get(key) ?? null)),
  );
}

/** As JSON gives it back: without what is `undefined`, or `null` if the whole is. */
export function jsonRoundTrip(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}
