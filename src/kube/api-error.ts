/** The API server's account of a failure. */
export interface ApiStatus {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: {
    /** Of a 404: the missing object's name, and its resource's plural. */
    readonly name?: string;
    readonly kind?: string;
    readonly retryAfterSeconds?: number;
    readonly causes?: readonly { reason?: string }[];
  };
}

/** A `reason` that we give ourselves, to a 404 for a whole resource that discovery doesn't list either. */
export const NO_SUCH_RESOURCE = 'NoSuchResource';
/** Another, to a 404 that proves nothing. `NotFound` is kept for one that names the object. */
export const UNCONFIRMED_404 = 'Unconfirmed404';

/** A proxy's page for maintenance may ask for hours, and nothing would notice that it is over. */
const MAX_RETRY_AFTER_SECONDS = 30;

/** A request that the API server answered with a failure. The message is one sentence for a person. */
export class ApiError extends Error {
  readonly code: number;
  /** Such as `NotFound`, `AlreadyExists`, `Conflict`, `Forbidden` or `Invalid`. */
  readonly reason: string;
  readonly causes: readonly string[];
  readonly retryAfterMs: number;

  constructor(action: string, status: ApiStatus) {
    super(`cannot ${action}: ${explain(status)}`);
    this.code = status.code ?? 0;
    this.reason = status.reason ?? 'Unknown';
    this.causes = status.details?.causes?.flatMap((cause) => cause.reason ?? []) ?? [];
    this.retryAfterMs = Math.min(status.details?.retryAfterSeconds ?? 0, MAX_RETRY_AFTER_SECONDS) * 1000;
  }
}

function explain({ code, reason, message }: ApiStatus): string {
  if (reason === NO_SUCH_RESOURCE)
    return 'the cluster lacks this resource; install its CustomResourceDefinition';
  if (reason === UNCONFIRMED_404)
    return 'the answer was 404, which the API server does not confirm; check any proxy in front of it';
  if (code === 401) return 'the cluster rejected the credentials; check the kubeconfig or log in again';
  return message ?? `the API server answered with status ${code ?? 'unknown'}`;
}

/** Whether the API server refused for one of these reasons or HTTP status codes. */
export function isApiError(error: unknown, ...kinds: readonly (string | number)[]): error is ApiError {
  return error instanceof ApiError && (kinds.includes(error.reason) || kinds.includes(error.code));
}

/** Whether a write failed because its namespace is gone or going, which no retry will mend. */
export function isNamespaceGone(error: unknown): boolean {
  return (
    isApiError(error, 'NotFound') || (isApiError(error, 403) && error.causes.includes('NamespaceTerminating'))
  );
}
