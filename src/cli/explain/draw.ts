import { drawChecks, MARK } from '../output/checks';
import { paragraphs, toned, type Line, type Span } from '../output/line';
import type { Canvas } from '../output/print';
import { align } from '../output/table';
import { drawTree, type Tree } from '../output/tree';
import { count, socketAddress, some } from '../output/words';
import type { Explanation } from './judge';
import type { WayIn } from './outside';
import type { Path, PathEnd } from './paths';

const MAX_BACKENDS = 20;
/** A client that fails one of these never gets as far as the Service's address. */
const BARRIERS = ['Network', 'Client', 'Visibility'];

export function drawExplanation(explanation: Explanation, { wide, columns }: Canvas): Line[] {
  const { service, client, steps, paths, waysIn } = explanation;
  return paragraphs(
    [['Service ', toned('strong', service), ...(client ? [', from pod ', toned('strong', client.pod)] : [])]],
    paths.length > 0 ? drawTree(pathTree(explanation, wide)) : [],
    waysIn.length > 0 ? drawTree({ label: [toned('strong', 'Ways in')], children: waysIn.map(wayTree) }) : [],
    drawChecks(steps, columns),
    [conclusion(explanation)],
  );
}

function pathTree({ client, network = '', paths, failure }: Explanation, wide: boolean): Tree {
  const cut =
    failure && BARRIERS.includes(failure.step) ? [' ', MARK.failed, toned('bad', ` ${failure.reason}`)] : [];
  const where = client && [
    client.node && `on ${client.node}`,
    client.addresses.length > 0 && `at ${some(client.addresses)}`,
  ];
  return {
    label: client
      ? [toned('strong', client.pod), ` ${where?.filter(Boolean).join(', ') ?? ''}`]
      : [toned('strong', 'A pod on the network')],
    children: [
      { label: [`network ${network}`, ...cut], children: paths.map((path) => frontTree(path, wide)) },
    ],
  };
}

function frontTree(
  { address, family, port, protocol = '', portName, fate, backends }: Path,
  wide: boolean,
): Tree {
  const shown = wide ? backends : backends.slice(0, MAX_BACKENDS);
  const rest = backends.length - shown.length;
  const front = port === undefined ? address : `${socketAddress(address, port)}/${protocol}`;
  const note = fate === 'direct' ? `${family}, by DNS` : portName;
  return {
    label: [
      toned('strong', front),
      note ? ` (${note})` : '',
      ...(fate === 'refused' || fate === 'dropped' ? [' ', MARK.failed, toned('bad', ` ${fate}`)] : []),
    ],
    children: [
      ...align(shown.map(backendRow)).map((label) => ({ label })),
      ...(rest > 0 ? [{ label: [toned('faint', `and ${rest} more, which -o wide shows`)] }] : []),
    ],
  };
}

function backendRow({ address, port, pod, node, state, used }: PathEnd): Span[] {
  const idle = state === 'not ready' ? toned('bad', state) : toned('faint', `${state}, not used`);
  return [
    port === undefined ? address : socketAddress(address, port),
    [pod, node && `on ${node}`].filter(Boolean).join(' '),
    used ? toned('good', state) : idle,
  ];
}

function wayTree({ type, addresses, ports, dnsNames, pools = [], claim, balancer }: WayIn): Tree {
  const listed = ports.map(({ port, protocol }) => `${port}/${protocol}`).join(', ');
  const gateways = balancer?.gateways.map(({ pod, node, active }) => ({
    label: [
      `gateway ${pod}${node ? ` on ${node}` : ''}, `,
      active ? toned('good', 'active') : toned('faint', 'standby'),
    ],
  }));
  return {
    label: [
      toned('strong', type),
      ` ${[addresses.join(', '), listed && `port ${listed}`].filter(Boolean).join(', ')}`,
    ],
    children: [
      ...dnsNames.map((name) => ({ label: [`name ${name}`] })),
      ...pools.map((name) => ({ label: [`pool ${name}`] })),
      ...(claim
        ? [{ label: [`claim ${claim.name}, ${claim.phase}${claim.bandwidth ? `, ${claim.bandwidth}` : ''}`] }]
        : []),
      ...(balancer ? [{ label: [`balancer ${balancer.name}, ${balancer.state}`], children: gateways }] : []),
    ],
  };
}

function conclusion({ failure, steps }: Explanation): Line {
  if (failure) return [toned('bad', `Broken at step "${failure.step}": ${failure.reason}.`)];
  const warnings = steps.flatMap(({ problems }) => problems).length;
  const unknown = steps.filter(({ verdict }) => verdict === 'unknown').length;
  const doubts = [
    ...(warnings > 0 ? [`see the ${warnings === 1 ? 'warning' : count(warnings, 'warning')}`] : []),
    ...(unknown > 0 ? [`${count(unknown, 'step')} went unchecked`] : []),
  ];
  return doubts.length > 0
    ? [toned('caution', `No step fails, but ${some(doubts)}.`)]
    : [toned('good', 'Every step is in order.')];
}
