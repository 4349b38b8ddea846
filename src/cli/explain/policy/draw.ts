import { toned, type Line, type Span } from '../../output/line';
import { drawTable, type Column } from '../../output/table';
import { shortList, socketAddress } from '../../output/words';
import type { FilterVerdict } from './judge';
import { type ConnectionReport, isDropped, KINDS } from './step';

const MAX_ROWS = 20;

const CONNECTIONS: Column<ConnectionReport>[] = [
  { title: 'NETWORK', wide: true, cell: ({ network }) => network },
  { title: 'FROM', cell: ({ from }) => from },
  { title: 'SOURCE', wide: true, cell: ({ source }) => source },
  { title: 'TO', cell: ({ to }) => to },
  {
    title: 'AT',
    cell: ({ address = '', port, protocol = '' }) =>
      port === undefined ? address : `${socketAddress(address, port)}/${protocol}`,
  },
  { title: 'EGRESS', cell: ({ egress }, wide) => describeVerdict(egress, wide) },
  { title: 'INGRESS', cell: ({ ingress }, wide) => describeVerdict(ingress, wide) },
];

const VISIBILITY: Column<ConnectionReport> = {
  title: 'VISIBILITY',
  cell: ({ visibility }, wide) => {
    if (visibility.verdict === 'not isolated') return 'open';
    return visibility.verdict === 'allowed'
      ? toned('good', `allowed by ${visibility.policy}`)
      : describeVerdict(visibility, wide);
  },
};

/** A long list is cut short, so those that are dropped come first. */
export function drawConnections(connections: readonly ConnectionReport[], wide: boolean): Line[] {
  const passes = (row: ConnectionReport): number => Number(!KINDS.some((kind) => isDropped(row[kind])));
  const rows = connections.toSorted((a, b) => passes(a) - passes(b)).slice(0, wide ? undefined : MAX_ROWS);
  const isRestricted = rows.some(
    ({ visibility }) => !['not isolated', 'same pod'].includes(visibility.verdict),
  );
  const rest = connections.length - rows.length;
  return [
    ...drawTable(isRestricted ? [...CONNECTIONS, VISIBILITY] : CONNECTIONS, rows, wide),
    ...(rest > 0 ? [[toned('faint', `and ${rest} more, which -o wide shows`)]] : []),
  ];
}

function describeVerdict(found: FilterVerdict, wide: boolean): Span {
  switch (found.verdict) {
    case 'allowed':
      return toned('good', `allowed by ${found.policy} ${found.rule}`);
    case 'denied':
      return toned('bad', `denied by ${shortList(found.policies, wide, 3)}`);
    case 'unpublished':
      return toned('bad', `no peer yet for ${found.policy}`);
    case 'unknown':
      return toned('faint', 'not checked');
    default:
      return found.verdict;
  }
}
