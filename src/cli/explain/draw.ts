import { isEstablished } from '../../model/api/bgp';
import type { GatewaySummary } from '../cluster/balancer-reports';
import type { CheckResult } from '../check';
import { drawChecks, MARK } from '../output/checks';
import { paragraphs, toned, wrap, type Line, type Span, type Tone } from '../output/line';
import type { DrawOptions } from '../output/print';
import { align } from '../output/table';
import { drawTree, type Tree } from '../output/tree';
import { count, listPorts, socketAddress, some } from '../output/words';
import { mayBreakConnections, type Explanation } from './judge';
import type { StepsOutcome } from './outcome';
import { drawConnections } from './policy/draw';
import type { PortalReport } from './steps/outside';
import type { Path, PathBackend } from './paths';

const MAX_BACKENDS = 20;
const MAX_PORTS = 20;
const MAX_PROBLEMS = 5;
/** A client that fails one of these never gets as far as the Service's address. */
const CLIENT_STEPS = ['Network', 'Client', 'Client link', 'Visibility', 'Rules'];

export function drawExplanation(explanation: Explanation, { wide, columns }: DrawOptions): Line[] {
  const { service, client, steps, paths, waysIn } = explanation;
  return paragraphs(
    [['Service ', toned('strong', service), ...(client ? [', from pod ', toned('strong', client.pod)] : [])]],
    paths.length > 0 ? drawTree(pathTree(explanation, wide)) : [],
    waysIn.length > 0
      ? drawTree({
          label: [toned('strong', 'Ways in')],
          children: waysIn.map((portal) => portalTree(portal, wide)),
        })
      : [],
    drawConnections(explanation.connections, wide),
    drawChecks(wide ? steps : steps.map(shortened), columns),
    conclusion(explanation, columns),
  );
}

function shortened(step: CheckResult): CheckResult {
  const rest = step.problems.length - MAX_PROBLEMS;
  if (rest <= 0) return step;
  return {
    ...step,
    summary: `${step.summary}; -o wide shows ${count(rest, 'more problem')}`,
    problems: step.problems.slice(0, MAX_PROBLEMS),
  };
}

function andMore(rest: number): Tree[] {
  return rest > 0 ? [{ label: [toned('faint', `and ${rest} more, which -o wide shows`)] }] : [];
}

function pathTree({ client, network = '', paths, failure }: Explanation, wide: boolean): Tree {
  const cut =
    failure && CLIENT_STEPS.includes(failure.step)
      ? [' ', MARK.failed, toned('bad', ` ${failure.reason}`)]
      : [];
  const shown = wide ? paths : paths.slice(0, MAX_PORTS);
  const where = client && [
    client.node && `on ${client.node}`,
    client.addresses.length > 0 && `at ${some(client.addresses)}`,
  ];
  return {
    label: client
      ? [toned('strong', client.pod), ` ${where?.filter(Boolean).join(', ') ?? ''}`]
      : [toned('strong', 'A pod on the network')],
    children: [
      {
        label: [`network ${network}`, ...cut],
        children: [...shown.map((path) => vipTree(path, wide)), ...andMore(paths.length - shown.length)],
      },
    ],
  };
}

function vipTree(
  { address, family, port, protocol = '', portName, fate, backends }: Path,
  wide: boolean,
): Tree {
  const vip = port === undefined ? address : `${socketAddress(address, port)}/${protocol}`;
  const note = fate === 'direct' ? `${family}, by DNS` : portName;
  return {
    label: [
      toned('strong', vip),
      note ? ` (${note})` : '',
      ...(fate === 'refused' || fate === 'dropped' ? [' ', MARK.failed, toned('bad', ` ${fate}`)] : []),
    ],
    children: backendTrees(backends, wide),
  };
}

export function backendTrees(backends: readonly PathBackend[], wide: boolean): Tree[] {
  const shown = wide ? backends : backends.slice(0, MAX_BACKENDS);
  return [
    ...align(shown.map(backendRow)).map((label) => ({ label })),
    ...andMore(backends.length - shown.length),
  ];
}

function backendRow({ address, port, pod, node, state, used }: PathBackend): Span[] {
  const idle = state === 'not ready' ? toned('bad', state) : toned('faint', `${state}, not used`);
  return [
    port === undefined ? address : socketAddress(address, port),
    [pod, node && `on ${node}`].filter(Boolean).join(' '),
    used ? toned('good', state) : idle,
  ];
}

function gatewayTree({ pod, node, active, sessions }: GatewaySummary): Tree {
  const idle = toned('faint', sessions ? 'not announcing' : 'standby');
  return {
    label: [`gateway ${pod}${node ? ` on ${node}` : ''}, `, active ? toned('good', 'active') : idle],
    children: sessions?.map((session) => ({
      label: [
        `BGP peer ${session.peerAddress}, `,
        toned(isEstablished(session) ? 'good' : 'bad', session.state),
        isEstablished(session)
          ? `, ${session.families.join(' and ')}, ${session.bfd ? 'with' : 'without'} BFD`
          : '',
      ],
    })),
  };
}

export function portalTree(portal: PortalReport, wide: boolean): Tree {
  const { type, addresses, dnsNames, pools = [], claim, balancer, refused } = portal;
  const listed = listPorts(portal, wide).join(', ');
  const gateways = balancer?.gateways.map(gatewayTree);
  return {
    label: [
      toned('strong', type),
      ` ${[addresses.join(', '), listed && `port ${listed}`].filter(Boolean).join(', ')}`,
      ...(refused ? [' ', MARK.failed, toned('bad', ' refused')] : []),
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

/** It ends in what wasn't checked, as a switch or a firewall can break a path whose every check passes. */
export function conclusion({ failure, steps, confirmed, unchecked }: StepsOutcome, columns: number): Line[] {
  const lines = (tone: Tone, text: string): Line[] => wrap(text, columns).map((row) => [toned(tone, row)]);
  if (failure) return lines('bad', `Broken at step "${failure.step}": ${failure.reason}.`);
  const reasons = [...new Set(steps.flatMap(({ problems }) => problems.map(({ reason }) => reason)))];
  const doubts = [
    ...(confirmed ? [] : ['the path is unconfirmed']),
    ...(reasons.length > 0
      ? [`see the ${reasons.length === 1 ? 'warning' : 'warnings'} ${some(reasons)}`]
      : []),
  ];
  const but = doubts.length > 0 ? `, but ${doubts.join(', and ')}` : '';
  return [
    ...(confirmed && !reasons.some(mayBreakConnections)
      ? lines('good', `Every step that was checked is in order${but}.`)
      : lines('caution', `No step fails${but}.`)),
    ...lines('caution', `Not checked: ${unchecked.join('; ')}.`),
  ];
}
