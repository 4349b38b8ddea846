/** A number as hex, in network byte order. */
export function hexOf(value: number, bytes: number): string {
  return value.toString(16).padStart(bytes * 2, '0');
}
