import { quote } from '../model/problem';

export type CniArgs = ReadonlyMap<string, string>;

/** Reads `CNI_ARGS`. As in Go's plugins, the last of a repeated key wins. */
export function parseCniArgs(text: string): CniArgs {
  const pairs = text.split(';').filter((pair) => pair.trim() !== '');
  return new Map(
    pairs.map((pair) => {
      const equals = pair.indexOf('=');
      const key = pair.slice(0, Math.max(equals, 0)).trim();
      if (key === '') throw new Error(`${quote(pair)} is not KEY=value`);
      return [key, pair.slice(equals + 1).trim()];
    }),
  );
}

export function formatCniArgs(args: CniArgs): string {
  return [...args].map(([key, value]) => `${key}=${value}`).join(';');
}
