/** Milliseconds on a clock that never jumps. The first use of `performance` would cost a plugin call a millisecond. */
export function monotonicMs(): number {
  return process.uptime() * 1000;
}
