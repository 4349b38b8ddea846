import * as kinds from './kinds';
import type { Kind } from './kinds';
import type { Scale } from './stage/workload';

/** Rows with the same experiment and scale come from one run of it. */
export interface Row extends Kind {
  readonly scale: Scale;
  /** For the ratio of the medians, or for the worst sample. */
  readonly target?: { readonly ratio: number } | { readonly worst: number };
}

const at = (services: number, more: Partial<Scale> = {}): Scale => ({
  services,
  endpoints: 10,
  pods: 1,
  ...more,
});
const CROWDED = at(1000, { pods: 250 });

function row(kind: Kind, scale: Scale, target?: Row['target']): Row {
  const { services, endpoints, pods } = scale;
  const name = [
    kind.name,
    services,
    ...(endpoints > 10 ? [`${endpoints}ep`] : []),
    ...(pods > 1 ? [`${pods}pods`] : []),
  ];
  return { ...kind, name: name.join('-'), scale, target };
}

/** The rows of the main table. */
export const HEADLINES: readonly Row[] = [
  row(kinds.CHANGE, at(10), { ratio: 0.5 }),
  row(kinds.CHANGE, at(1000), { ratio: 0.15 }),
  row(kinds.CHANGE, CROWDED, { ratio: 0.5 }),
  ...kinds.DELAYS.map((kind) => ({ ...row(kind, at(1, { pods: 10 }), { worst: 250 }), name: kind.name })),
  row(kinds.START, at(1000), { ratio: 0.6 }),
  row(kinds.START, at(5000), { ratio: 0.1 }),
  row(kinds.READY, at(10), { ratio: 1 }),
  row(kinds.ADD, at(100), { ratio: 1 }),
  row(kinds.ADD, at(1000), { ratio: 1.5 }),
  row(kinds.ADD_MULTUS, at(100), { ratio: 1 }),
  row(kinds.ADD_MULTUS, at(1000), { ratio: 1.5 }),
  row(kinds.ADD_AFFINITY, at(400), { ratio: 1.5 }),
  row(kinds.ADD_NOTHING, at(100), { ratio: 1.2 }),
  row(kinds.CONNECT, at(5000), { ratio: 1.15 }),
  row(kinds.CONNECT_BARE, at(5000)),
  row(kinds.RESIDENT, CROWDED, { ratio: 1.25 }),
  row(kinds.CGROUP, CROWDED),
  row(kinds.PEAK, at(1000), { worst: 45 }),
  row(kinds.PEAK_MULTUS, at(1000), { worst: 45 }),
  { ...row(kinds.FAILOVER, at(1), { worst: 500 }), name: 'failover' },
];

export interface Growth {
  readonly of: keyof Scale;
  readonly from: Row;
  readonly to: Row;
}

function tenfold(of: keyof Scale, scale: Scale, measured: readonly Kind[]): Growth[] {
  return measured.map((kind) => ({
    of,
    from: row(kind, scale),
    to: row(kind, { ...scale, [of]: scale[of] * 10 }),
  }));
}

const BY_SIZE = [kinds.CHANGE, kinds.START, kinds.ADD, kinds.RESIDENT, kinds.CGROUP, kinds.PEAK];

export const GROWTH: readonly Growth[] = [
  ...tenfold('services', at(100), BY_SIZE),
  ...tenfold('endpoints', at(100), BY_SIZE),
  ...tenfold('pods', at(1000, { pods: 25 }), [kinds.CHANGE, kinds.RESIDENT, kinds.CGROUP]),
];

export const GROWTH_ROWS = GROWTH.flatMap(({ from, to }) => [from, to]);

export const ROWS = [...HEADLINES, ...GROWTH_ROWS].filter(
  ({ name }, index, all) => all.findIndex((other) => other.name === name) === index,
);

export function describeScale({ services, endpoints, pods }: Scale): string {
  return [
    `${services.toLocaleString('en')} Service${services === 1 ? '' : 's'}${endpoints === 10 ? '' : ` of ${endpoints} endpoints`}`,
    ...(pods > 1 ? [`${pods} pods`] : []),
  ].join(', ');
}
