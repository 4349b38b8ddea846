/** Reads a command's numeric option, which must be above zero. */
export function positive(name: string, text: string): number {
  const value = Number(text);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new Error(`--${name} must be a number above 0, not ${JSON.stringify(text)}`);
}

export function anySeed(): string {
  return String(1 + Math.floor(Math.random() * 1e6));
}
