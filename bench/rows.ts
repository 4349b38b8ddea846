import { KUBE_PROXIES } from './stage/proxies';
import type { Scale } from './stage/workload';

export type ExperimentName = 'add-nothing' | 'add' | 'ready' | 'change' | 'connect' | 'start';

/** One quantity of one experiment. Rows with the same experiment and scale come from one run of it. */
export interface Row {
  readonly name: string;
  readonly work: string;
  readonly experiment: ExperimentName;
  readonly scale: Scale;
  readonly quantity: string;
  readonly unit: 'ms' | 'µs' | 'MiB';
  /** The one with the lowest median is the row's peer. */
  readonly peers: readonly string[];
  /** For the ratio of the medians, or for the worst sample. */
  readonly target?: { readonly ratio: number } | { readonly worst: number };
}

type Kind = Omit<Row, 'scale' | 'target'>;

const peers = KUBE_PROXIES.map(({ name }) => name);
const timed = { quantity: 'time', unit: 'ms' } as const;
const ofAgent = { experiment: 'change', unit: 'MiB', peers } as const;
const ofPlugin = { experiment: 'add', peers: ['portmap'] } as const;
const ofConnection = { experiment: 'connect', unit: 'µs', peers: ['direct'] } as const;

const CHANGE: Kind = {
  name: 'change',
  work: 'Slice written → new backend reached',
  experiment: 'change',
  ...timed,
  peers,
};
const START: Kind = {
  name: 'start',
  work: 'Start → all Services work',
  experiment: 'start',
  ...timed,
  peers,
};
const READY: Kind = {
  name: 'ready',
  work: 'Pod Ready → slice written',
  experiment: 'ready',
  ...timed,
  peers: ['endpointslice-controller'],
};
const ADD: Kind = { name: 'add', work: 'Own share of ADD', ...ofPlugin, ...timed };
const ADD_MULTUS: Kind = { ...ADD, name: 'add-multus', work: 'ADD under Multus', quantity: 'multus-time' };
const ADD_NOTHING: Kind = {
  name: 'add-nothing',
  work: 'ADD that asks for nothing',
  experiment: 'add-nothing',
  ...timed,
  peers: ['empty-node'],
};
const PEAK: Kind = { name: 'peak', work: "Plugin's peak memory", ...ofPlugin, quantity: 'peak', unit: 'MiB' };
const PEAK_MULTUS: Kind = {
  ...PEAK,
  name: 'peak-multus',
  work: "Plugin's peak memory under Multus",
  quantity: 'multus-peak',
};
const CONNECT: Kind = {
  name: 'connect',
  work: 'Connect through a ClusterIP',
  ...ofConnection,
  quantity: 'time',
};
const CONNECT_BARE: Kind = {
  name: 'connect-bare',
  work: 'Connect, against a pod without rules',
  ...ofConnection,
  quantity: 'bare-time',
};
const RESIDENT: Kind = {
  name: 'resident',
  work: "Agent's resident memory",
  ...ofAgent,
  quantity: 'resident',
};
const CGROUP: Kind = {
  name: 'cgroup',
  work: "Agent's and rules' cgroup memory",
  ...ofAgent,
  quantity: 'cgroup',
};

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
  row(CHANGE, at(10), { ratio: 0.5 }),
  row(CHANGE, at(1000), { ratio: 0.15 }),
  row(CHANGE, CROWDED, { ratio: 0.5 }),
  row(START, at(1000), { ratio: 0.6 }),
  row(START, at(5000), { ratio: 0.1 }),
  row(READY, at(10), { ratio: 1 }),
  row(ADD, at(100), { ratio: 1 }),
  row(ADD, at(1000), { ratio: 1.5 }),
  row(ADD_MULTUS, at(100), { ratio: 1 }),
  row(ADD_MULTUS, at(1000), { ratio: 1.5 }),
  row(ADD_NOTHING, at(100), { ratio: 1.2 }),
  row(CONNECT, at(5000), { ratio: 1.15 }),
  row(CONNECT_BARE, at(5000)),
  row(RESIDENT, CROWDED, { ratio: 1.25 }),
  row(CGROUP, CROWDED),
  row(PEAK, at(1000), { worst: 45 }),
  row(PEAK_MULTUS, at(1000), { worst: 45 }),
];

export interface Growth {
  readonly of: keyof Scale;
  readonly from: Row;
  readonly to: Row;
}

function tenfold(of: keyof Scale, scale: Scale, kinds: readonly Kind[]): Growth[] {
  return kinds.map((kind) => ({
    of,
    from: row(kind, scale),
    to: row(kind, { ...scale, [of]: scale[of] * 10 }),
  }));
}

export const GROWTH: readonly Growth[] = [
  ...tenfold('services', at(100), [CHANGE, START, ADD, RESIDENT, CGROUP, PEAK]),
  ...tenfold('endpoints', at(100), [CHANGE, START, ADD, RESIDENT, CGROUP, PEAK]),
  ...tenfold('pods', at(1000, { pods: 25 }), [CHANGE, RESIDENT, CGROUP]),
];

export const GROWTH_ROWS = GROWTH.flatMap(({ from, to }) => [from, to]);

export const ROWS = [...HEADLINES, ...GROWTH_ROWS].filter(
  ({ name }, index, all) => all.findIndex((other) => other.name === name) === index,
);

export function describeScale({ services, endpoints, pods }: Scale): string {
  return [
    `${services.toLocaleString('en')} Services${endpoints === 10 ? '' : ` of ${endpoints} endpoints`}`,
    ...(pods > 1 ? [`${pods} pods`] : []),
  ].join(', ');
}
