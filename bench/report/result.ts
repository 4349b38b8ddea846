import type { Row } from '../rows';
import { BYWAY } from '../cluster/proxies';

/** A figure is null where the work had not finished at its limit. */
export interface Summary {
  readonly samples: number;
  readonly median: number | null;
  readonly p99: number | null;
  readonly worst: number | null;
}

export interface Result {
  readonly unit: Row['unit'];
  readonly contenders: Readonly<Record<string, Summary>>;
  readonly peer?: string;
  /** Byway's median over the peer's. Where the peer ran into the limit, over that limit. */
  readonly ratio?: number;
  readonly met?: boolean;
}

/** How long a start may take. */
export const LIMIT_MS = 90_000;

const rounded = (value: number): number | null =>
  Number.isFinite(value) ? Number(value.toPrecision(4)) : null;

export function summarise(values: readonly number[]): Summary {
  const sorted = values.toSorted((a, b) => a - b);
  const rank = (position: number): number => sorted[position - 1] ?? NaN;
  const { length } = sorted;
  return {
    samples: length,
    median: rounded((rank(Math.ceil(length / 2)) + rank(Math.floor(length / 2) + 1)) / 2),
    p99: rounded(rank(Math.ceil(length * 0.99))),
    worst: rounded(rank(length)),
  };
}

export function resultOf(row: Row, values: ReadonlyMap<string, readonly number[]>): Result {
  const contenders = Object.fromEntries([...values].map(([name, samples]) => [name, summarise(samples)]));
  const medianOf = (name: string): number => contenders[name]?.median ?? LIMIT_MS;
  const [peer] = row.peers.filter((name) => name in contenders).sort((a, b) => medianOf(a) - medianOf(b));
  const own = contenders[BYWAY.name];
  const ratio = peer && own?.median ? Number((own.median / medianOf(peer)).toPrecision(4)) : undefined;
  return { unit: row.unit, contenders, peer, ratio, met: own && meets(row, own, ratio) };
}

function meets({ target }: Row, own: Summary, ratio: number | undefined): boolean | undefined {
  if (target === undefined) return undefined;
  if (own.median === null) return false;
  if ('worst' in target) return own.worst !== null && own.worst <= target.worst;
  if (ratio === undefined) return undefined;
  return 'ratio' in target ? ratio <= target.ratio : ratio >= target.leastRatio;
}
