import { keyOf } from '../../../kube/objects';
import { isDead } from '../../../model/api/pod-report';
import { drawChecks, MARK } from '../../output/checks';
import { paragraphs, toned, wrap, type Line, type Tone } from '../../output/line';
import type { DrawOptions } from '../../output/print';
import { drawTable, type Column } from '../../output/table';
import { shortList, some } from '../../output/words';
import type { ServiceReport } from '../../status/services';
import { SERVICES } from '../../status/tables';
import { POLICY_DENIED } from '../policy/step';
import type { PodExplanation, PodInterface } from './judge';
import type { SelectingPolicy } from './policies';
import type { BackedService } from './services';

const MAX_ROWS = 30;

const INTERFACES: Column<PodInterface>[] = [
  {
    title: 'NETWORK',
    cell: ({ attachment, network }) => (network === attachment ? network : `${attachment}(${network})`),
  },
  { title: 'INTERFACE', cell: (row) => row.interface },
  { title: 'ADDRESSES', cell: ({ addresses }) => addresses.join() },
  { title: 'MAC', wide: true, cell: ({ mac }) => mac },
  { title: 'LINK', cell: ({ link }) => link && toned(isDead(link) ? 'bad' : 'good', link) },
];

const POLICIES: Column<SelectingPolicy>[] = [
  { title: 'POLICY', cell: ({ name }) => name },
  { title: 'NETWORK', cell: ({ attachment }) => attachment },
  { title: 'ISOLATES', cell: ({ isolates }) => isolates.join() },
];

const REACHES: Column<ServiceReport>[] = [{ title: 'REACHES', cell: keyOf }, ...SERVICES.slice(1)];

const BACKS: Column<BackedService>[] = [
  { title: 'BACKS', cell: ({ service }) => service },
  { title: 'NETWORK', cell: ({ network }) => network },
  {
    title: 'AT',
    cell: ({ endpoints }, wide) => shortList(endpoints, wide),
  },
  { title: 'STATE', cell: ({ state }) => toned(state === 'ready' ? 'good' : 'caution', state) },
];

export function drawPodExplanation(explanation: PodExplanation, { wide, columns }: DrawOptions): Line[] {
  const { pod, node, gatewayOf, networks, policies, reaches, backs, steps } = explanation;
  const table = <Row>(shape: Column<Row>[], rows: readonly Row[], none: string): Line[] => {
    const shown = wide ? rows : rows.slice(0, MAX_ROWS);
    const rest = toned('faint', `and ${rows.length - shown.length} more, which -o wide shows`);
    if (rows.length === 0) return [[none]];
    return [...drawTable(shape, shown, wide), ...(shown.length < rows.length ? [[rest]] : [])];
  };
  // A long list is cut short, so what isn't in order comes first.
  const worstFirst = reaches.toSorted((a, b) => rank(a) - rank(b));
  return paragraphs(
    [['Pod ', toned('strong', pod), node ? ` on ${node}` : '']],
    drawTable(INTERFACES, networks, wide),
    policies.length > 0 ? table(POLICIES, policies, '') : [],
    gatewayOf === undefined
      ? paragraphs(
          table(REACHES, worstFirst, 'It reaches no Service by a secondary network.'),
          table(BACKS, backs, "It backs none of Byway's Services."),
        )
      : [[`It is a gateway of the load balancer ${gatewayOf}.`]],
    drawChecks(steps, columns),
    conclusion(explanation, columns),
  );
}

/** A Service that is closed to the pod is as its owner wants it. */
function rank({ state }: ServiceReport): number {
  return state === 'NotVisible' || state === POLICY_DENIED ? 2 : Number(state === 'Ready');
}

function conclusion({ pod, failure, reaches, unchecked }: PodExplanation, columns: number): Line[] {
  const lines = (tone: Tone, text: string): Line[] => wrap(text, columns).map((row) => [toned(tone, row)]);
  if (failure) return lines('bad', `Broken at step "${failure.step}": ${failure.reason}.`);
  const broken = reaches.filter((service) => rank(service) === 0).map(keyOf);
  const pointer = `Not in order: ${some(broken)}. For the cause and cure, run "byway explain ${broken[0] ?? ''} --from ${pod}".`;
  return [
    ...(broken.length > 0 ? [[MARK.warning, ` ${pointer}`]] : []),
    ...(unchecked.length > 0 ? lines('caution', `Not checked: ${unchecked.join('; ')}.`) : []),
  ];
}
