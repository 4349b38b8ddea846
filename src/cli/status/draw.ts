import { NO_LEASES } from '../cluster/daemons';
import { drawMarkedProblem, MARK } from '../output/checks';
import { paragraphs, toned, type Line } from '../output/line';
import type { DrawOptions } from '../output/print';
import { drawTable, type Column } from '../output/table';
import { count, some } from '../output/words';
import type { StatusReport } from './judge';
import {
  BALANCERS,
  CLAIMS,
  INGRESSES,
  NETWORKS,
  NODES,
  POOLS,
  PORTALS,
  RANGES,
  REFUSED_PODS,
  SERVICES,
  SESSIONS,
} from './tables';
import type { Problem } from '../../model/problem';

/** One broken node or switch gives these by the hundred. */
const REPEATING_REASONS = [
  'AgentDown',
  'AgentBehind',
  'PluginNotInstalled',
  'AgentWarning',
  'AgentSilent',
  'LinkDown',
  'DuplicateAddress',
  'NotProgrammed',
  'AddressesNotReleased',
  'PolicyNotEnforced',
  'PolicyTooLarge',
  'NamespaceLimitExceeded',
];
const MAX_OF_ONE_REASON = 3;

export function drawStatus(status: StatusReport, { wide, columns }: DrawOptions): Line[] {
  const { namespace, services, hidden } = status;
  const namespaced = <Row extends { readonly namespace: string }>(
    table: Column<NoInfer<Row>>[],
    rows: readonly Row[],
  ): Line[] =>
    drawTable(
      namespace === undefined ? [{ title: 'NAMESPACE', cell: (row) => row.namespace }, ...table] : table,
      rows,
      wide,
    );
  // The table of Services already has the portals for clients inside the cluster.
  const portals = services.flatMap((service) =>
    service.portals
      .filter(({ type }) => wide || (type !== 'ClusterIP' && type !== 'Headless'))
      .map((portal) => ({ ...portal, namespace: service.namespace, name: service.name })),
  );
  const sessions = status.balancers
    .flatMap(({ gateways }) => gateways)
    .flatMap((gateway) => gateway.sessions?.map((session) => ({ ...gateway, ...session })) ?? []);
  const nothing =
    namespace === undefined
      ? 'No Service uses Byway.'
      : `No Service in namespace ${namespace} uses Byway; -A shows all namespaces.`;
  return paragraphs(
    headline(status),
    drawTable(NODES, status.nodes, wide),
    drawTable(NETWORKS, status.networks, wide),
    drawTable(RANGES, status.ranges, wide),
    services.length > 0 ? namespaced(SERVICES, services) : [[nothing]],
    namespaced(PORTALS, portals),
    namespaced(INGRESSES, status.ingresses),
    namespaced(CLAIMS, status.claims),
    drawTable(BALANCERS, status.balancers, wide),
    drawTable(SESSIONS, sessions, wide),
    drawTable(POOLS, status.pools, wide),
    drawTable(REFUSED_PODS, status.refusedPods, wide),
    [
      ...drawProblems(status.problems, { wide, columns }),
      ...drawConditions(status),
      ...pointerToExplain(status),
      ...primaryAddresses(status),
    ],
    hidden.length > 0 ? [[toned('faint', `Left out, as you may not list them: ${hidden.join(', ')}.`)]] : [],
  );
}

function headline({ healthy, controller, nodes }: StatusReport): Line[] {
  const mark = healthy === undefined ? MARK.unknown : MARK[healthy ? 'ok' : 'failed'];
  if (!controller) return [[mark, ` Not checked: the agents and the controller, as ${NO_LEASES}`]];
  const current = nodes.filter(({ state }) => state === 'Current').length;
  const behind = controller.state === 'Behind' ? ', and is behind' : '';
  const leader = controller.leader === undefined ? 'is down' : `runs as ${controller.leader}${behind}`;
  return [[mark, ` ${current} of ${count(nodes.length, 'node')} current; the controller ${leader}`]];
}

function drawProblems(problems: readonly Problem[], { wide, columns }: DrawOptions): Line[] {
  const omitted = new Set(
    wide
      ? []
      : REPEATING_REASONS.flatMap((kind) =>
          problems.filter(({ reason }) => reason === kind).slice(MAX_OF_ONE_REASON),
        ),
  );
  const lines = problems
    .filter((problem) => !omitted.has(problem))
    .flatMap((problem) => drawMarkedProblem(problem, columns));
  const rest = toned('faint', `  and ${omitted.size} more like these, which -o wide shows`);
  return omitted.size > 0 ? [...lines, [rest]] : lines;
}

function drawConditions({ networks, claims, balancers, pools }: StatusReport): Line[] {
  const kinds = { Network: networks, Claim: claims, Balancer: balancers, Pool: pools };
  return Object.entries(kinds).flatMap(([kind, rows]) =>
    rows.flatMap(({ name, message }) => (message ? [[MARK.warning, ` ${kind} ${name}: ${message}`]] : [])),
  );
}

function pointerToExplain({ services, ingresses }: StatusReport): Line[] {
  const names = Object.entries({ 'ingress/': ingresses, '': services }).flatMap(([kind, rows]) =>
    rows.flatMap(({ namespace, name, state }) => (state === 'Ready' ? [] : `${kind}${namespace}/${name}`)),
  );
  if (names.length === 0) return [];
  return [
    [
      MARK.warning,
      ` Not in order: ${some(names)}. For the cause and cure, run "byway explain ${names[0] ?? ''}".`,
    ],
  ];
}

/** Their ClusterIPs work, so they are Ready all the same. */
function primaryAddresses({ services }: StatusReport): Line[] {
  const names = services
    .filter(({ problems }) => problems.some(({ reason }) => reason === 'PrimaryAddressesPublished'))
    .map(({ namespace, name }) => `${namespace}/${name}`);
  if (names.length === 0) return [];
  const text = ` Kubernetes also publishes the primary addresses of ${some(names)}. For the cures, run "byway explain ${names[0] ?? ''}".`;
  return [[MARK.warning, text]];
}
