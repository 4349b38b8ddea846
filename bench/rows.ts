import * as measurements from './measurements';
import type { Measurement } from './measurements';
import { PEERS_PER_POLICY } from './cluster/policies';
import type { Scale } from './cluster/workload';

/** Rows with the same experiment and scale come from one run of it. */
export interface Row extends Measurement {
  readonly scale: Scale;
  /** For the ratio of the medians, or for the worst sample. */
  readonly target?: { readonly ratio: number } | { readonly leastRatio: number } | { readonly worst: number };
}

const at = (services: number, more: Partial<Scale> = {}): Scale => ({
  services,
  endpoints: 10,
  pods: 1,
  policies: 0,
  ...more,
});
const CROWDED = at(1000, { pods: 250 });
const BURST = at(10, { pods: 500 });
const FILTERED = at(100, { pods: 100, policies: 500 });

function row(measurement: Measurement, scale: Scale, target?: Row['target']): Row {
  const { services, endpoints, pods, policies } = scale;
  if (policies > 0) return { ...measurement, name: `${measurement.name}-${policies}`, scale, target };
  const name = [
    measurement.name,
    services,
    ...(endpoints > 10 ? [`${endpoints}ep`] : []),
    ...(pods > 1 ? [`${pods}pods`] : []),
  ];
  return { ...measurement, name: name.join('-'), scale, target };
}

function ofOneService(measured: readonly Measurement[], target: Row['target']): Row[] {
  return measured.map((measurement) => ({ ...measurement, scale: at(1), target }));
}

/** The rows of the main table. */
export const HEADLINES: readonly Row[] = [
  row(measurements.CHANGE, at(10), { ratio: 0.33 }),
  row(measurements.CHANGE, at(1000), { ratio: 0.06 }),
  row(measurements.CHANGE, CROWDED, { ratio: 0.25 }),
  ...measurements.DELAYS.map((measurement) => ({
    ...row(measurement, at(1, { pods: 10 }), { worst: 250 }),
    name: measurement.name,
  })),
  row(measurements.START, at(1000), { ratio: 0.6 }),
  row(measurements.START, at(5000), { ratio: 0.1 }),
  row(measurements.READY, at(10), { ratio: 1 }),
  row(measurements.ADD, at(100), { ratio: 1 }),
  row(measurements.ADD, at(1000), { ratio: 1.5 }),
  row(measurements.ADD_MULTUS, at(100), { ratio: 1 }),
  row(measurements.ADD_MULTUS, at(1000), { ratio: 1.5 }),
  row(measurements.ADD_AFFINITY, at(400), { ratio: 1.5 }),
  row(measurements.ADD_NOTHING, at(100), { ratio: 1.2 }),
  { ...row(measurements.IPAM, BURST, { ratio: 2 }), name: 'ipam-add' },
  { ...row(measurements.IPAM_PROCESSOR, BURST), name: 'ipam-processor' },
  { ...row(measurements.IPAM_MACVLAN, BURST), name: 'ipam-macvlan' },
  ...[measurements.ALLOCATE, measurements.ALLOCATE_FULL, measurements.ALLOCATE_HUGE].map((measurement) => ({
    ...row(measurement, at(1, { pods: 10_000 }), { ratio: 1.5 }),
    name: measurement.name,
  })),
  row(measurements.CONNECT, at(5000), { ratio: 1.15 }),
  row(measurements.CONNECT_BARE, at(5000)),
  row(measurements.BULK, at(1000), { leastRatio: 0.95 }),
  row(measurements.POLICY_CHANGE, FILTERED, { ratio: 2 }),
  row(measurements.POLICY_ADD, FILTERED, { ratio: 1.2 }),
  row(measurements.POLICY_CONNECT, FILTERED, { ratio: 1.2 }),
  row(measurements.POLICY_POD_CONNECT, FILTERED, { ratio: 1.2 }),
  row(measurements.RESIDENT, CROWDED, { ratio: 1.25 }),
  row(measurements.CGROUP, CROWDED, { ratio: 4 }),
  row(measurements.PEAK, at(1000), { worst: 45 }),
  row(measurements.PEAK_MULTUS, at(1000), { worst: 45 }),
  ...ofOneService(measurements.DEAD_BACKEND, { worst: 5000 }),
  ...ofOneService([measurements.FAILOVER, measurements.WITHDRAWAL], { worst: 500 }),
  ...ofOneService(measurements.KEPT_STOPPED, { worst: 0 }),
  ...ofOneService(measurements.PAUSE_STOPPED, { worst: 1000 }),
  ...ofOneService(measurements.KEPT_FAILED, { worst: 1 }),
  ...ofOneService(measurements.THROUGHPUT, { leastRatio: 0.85 }),
  ...ofOneService([measurements.INGRESS], { ratio: 1.2 }),
];

export interface Growth {
  readonly of: keyof Scale;
  readonly from: Row;
  readonly to: Row;
}

function tenfold(of: keyof Scale, scale: Scale, measured: readonly Measurement[]): Growth[] {
  return measured.map((measurement) => ({
    of,
    from: row(measurement, scale),
    to: row(measurement, { ...scale, [of]: scale[of] * 10 }),
  }));
}

const BY_SIZE = [
  measurements.CHANGE,
  measurements.START,
  measurements.ADD,
  measurements.RESIDENT,
  measurements.CGROUP,
  measurements.PEAK,
];

export const GROWTH: readonly Growth[] = [
  ...tenfold('services', at(100), BY_SIZE),
  ...tenfold('endpoints', at(100), BY_SIZE),
  ...tenfold('pods', at(1000, { pods: 25 }), [
    measurements.CHANGE,
    measurements.RESIDENT,
    measurements.CGROUP,
  ]),
  ...tenfold('policies', FILTERED, [
    measurements.POLICY_CHANGE,
    measurements.POLICY_ADD,
    measurements.POLICY_CONNECT,
    measurements.POLICY_POD_CONNECT,
    measurements.POLICY_RESIDENT,
  ]),
];

export const GROWTH_ROWS = GROWTH.flatMap(({ from, to }) => [from, to]);

export const ROWS = [...HEADLINES, ...GROWTH_ROWS].filter(
  ({ name }, index, all) => all.findIndex((other) => other.name === name) === index,
);

export function describeScale({ services, endpoints, pods, policies }: Scale): string {
  const peers = (policies * PEERS_PER_POLICY).toLocaleString('en');
  return [
    `${services.toLocaleString('en')} Service${services === 1 ? '' : 's'}${endpoints === 10 ? '' : ` of ${endpoints} endpoints`}`,
    ...(pods > 1 ? [`${pods} pods`] : []),
    ...(policies > 0 ? [`${policies.toLocaleString('en')} policies`, `${peers} peers`] : []),
  ].join(', ');
}
