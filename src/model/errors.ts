/** An error's message followed by those of its causes, on one line. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return messageOf(error);
  return error.cause === undefined ? error.message : `${error.message}: ${describeError(error.cause)}`;
}

// Errors from Node's own modules fail `instanceof` in another realm, such as a `vm` context.
function messageOf(value: unknown): string {
  const hasMessage = typeof value === 'object' && value !== null && 'message' in value;
  return String(hasMessage ? value.message : value);
}

/** Whether this is a system error with one of these codes, such as `ENOENT`. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return typeof error === 'object' && error !== null && 'code' in error && codes.includes(String(error.code));
}
