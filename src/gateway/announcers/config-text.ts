/** A section of keepalived's or BIRD's config. */
export function block(head: string, lines: readonly string[], end = ''): string[] {
  return [`${head} {`, ...lines.map((line) => `  ${line}`), `}${end}`];
}
