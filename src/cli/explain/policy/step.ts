/** The step that says what policies, and visibility at a pod's own address, make of some connections. */
import { keyOf } from '../../../kube/objects';
import { Annotation, GATEWAY_NAMESPACE } from '../../../model/api/names';
import { append } from '../../../model/groups';
import { formatAddress } from '../../../model/net/address';
import type { Problem } from '../../../model/problem';
import type { FilterKind } from '../../../proxy/policy/filter';
import {
  check,
  type CheckResult,
  error,
  type ProblemOrUnchecked,
  unchecked,
  withSeverity,
} from '../../check';
import type { ClusterFacts } from '../../cluster/facts';
import { observe } from '../../cluster/pod-reports';
import type { PodFacts } from '../../cluster/pods';
import { POLICY_TOO_LARGE, policyWarnings, unenforcedPolicy } from '../../cluster/policies';
import { count, some } from '../../output/words';
import { asReported, groupDoubts } from '../link-problems';
import { policiesOn } from './filters';
import {
  type ConnectionEnd,
  endsOf,
  type FilterVerdict,
  type FilterVerdicts,
  judgeFilters,
  type PodConnection,
} from './judge';

export const POLICY_DENIED = 'PolicyDenied';
export const KINDS: readonly FilterKind[] = ['egress', 'ingress', 'visibility'];

export interface ConnectionReport extends FilterVerdicts {
  readonly network: string;
  readonly from: string;
  readonly source?: string;
  readonly to: string;
  readonly address?: string;
  readonly port?: number;
  readonly protocol?: string;
}

export interface PolicyStep {
  readonly step: CheckResult;
  /** Nothing filters any of them. */
  readonly isOpen: boolean;
  readonly connections: readonly ConnectionReport[];
}

interface FilterOutcome {
  readonly connection: PodConnection;
  readonly kind: FilterKind;
  readonly found: FilterVerdict;
}

export function isDropped({ verdict }: FilterVerdict): boolean {
  return verdict === 'denied' || verdict === 'unpublished';
}

/** One backend that denies a connection drops its share of them, so it fails the step. */
export function checkPolicies(
  name: string,
  facts: ClusterFacts,
  connections: readonly PodConnection[],
): PolicyStep {
  const judged = connections.map((connection) => ({ connection, verdicts: judgeFilters(facts, connection) }));
  const outcomes = judged
    .flatMap(({ connection, verdicts }) => KINDS.map((kind) => ({ connection, kind, found: verdicts[kind] })))
    .filter(({ found }) => found.verdict !== 'not isolated' && found.verdict !== 'same pod');
  const reports = judged.map(({ connection, verdicts }) => reportOf(connection, verdicts));
  const results = [
    ...denials(facts, outcomes),
    ...warnings(facts, connections, outcomes),
    ...doubts(facts, outcomes),
  ];
  const isOpen = outcomes.length + results.length === 0;
  const summary = isOpen ? 'none isolates either end' : summaryOf(reports);
  return { step: check(name, summary, ...results), isOpen, connections: reports };
}

function summaryOf(reports: readonly ConnectionReport[]): string | undefined {
  const dropped = reports.filter((each) => KINDS.some((kind) => isDropped(each[kind])));
  const all = count(reports.length, 'connection');
  if (dropped.length > 0) return `${dropped.length} of ${all} denied`;
  const allowed = reports.filter((each) => KINDS.every((kind) => each[kind].verdict !== 'unknown'));
  return allowed.length > 0 ? `${allowed.length} of ${all} allowed` : undefined;
}

function reportOf({ attachment, from, to, port }: PodConnection, verdicts: FilterVerdicts): ConnectionReport {
  return {
    network: attachment,
    from: from.name,
    source: from.address && formatAddress(from.address),
    to: to.name,
    address: to.address && formatAddress(to.address),
    ...port,
    ...verdicts,
  };
}

/** Replicas that are denied alike share one problem. */
function denials(facts: ClusterFacts, outcomes: readonly FilterOutcome[]): Problem[] {
  const groups = new Map<string, FilterOutcome[]>();
  for (const each of outcomes.filter(({ found }) => isDropped(found))) {
    const { connection, kind, found } = each;
    const { namespace } = endsOf(connection, kind)[0].pod ?? {};
    append(groups, JSON.stringify([kind, namespace, connection.from.name, connection.port, found]), each);
  }
  return [...groups.values()].flatMap((group) => {
    const pods = new Set(group.flatMap(({ connection, kind }) => endsOf(connection, kind)[0].pod ?? []));
    const oversized = [...pods].flatMap((pod) => {
      const problem = unenforcedPolicy(pod);
      if (problem?.reason !== POLICY_TOO_LARGE) return [];
      return asReported(observe(facts.daemons, pod), withSeverity('error', problem));
    });
    return [...oversized, ...(group[0] && oversized.length < pods.size ? denial(group[0], group) : [])];
  });
}

function denial({ connection, kind, found }: FilterOutcome, group: readonly FilterOutcome[]): Problem[] {
  const [own, peer] = endsOf(connection, kind);
  const { from, port } = connection;
  const namespace = own.pod?.namespace ?? '';
  const list = (end: 'from' | 'to'): string => describeEnds(group.map((each) => each.connection[end]));
  const path = `from ${list('from')} to ${list('to')}${port ? ` on ${port.port}/${port.protocol}` : ''}`;
  if (found.verdict === 'unpublished') {
    const allowing = kind === 'visibility' ? 'The visibility of Service' : `The rule ${found.rule} of policy`;
    return [
      error(
        'PeerNotPublished',
        `${allowing} ${namespace}/${found.policy} should allow connections ${path}, but the ${kind === 'egress' ? 'destination' : 'client'} is no peer yet, as ${found.why}`,
        `If that lasts, see "byway status", and the Events of ${peer.name} and of ${namespace}/${found.policy}`,
      ),
    ];
  }
  if (found.verdict !== 'denied') return [];
  const names = some([...new Set(found.policies)].map((name) => `${namespace}/${name}`));
  if (kind === 'visibility') {
    const cause = `Only restricted Services (${names}) target that port, so connections ${path} are dropped`;
    const cure = `Run the client in namespace ${namespace}, or widen the annotation ${Annotation.Visibility} of such a Service`;
    return [error('NotVisible', cause, cure)];
  }
  const add = `Add a rule for it to spec.${kind} of a policy that selects ${kind === 'egress' ? 'the client' : 'the destination'}`;
  return [
    error(
      POLICY_DENIED,
      `${kind === 'egress' ? 'Egress' : 'Ingress'} is isolated by ${names}, and no rule allows connections ${path}`,
      from.name.startsWith(`${GATEWAY_NAMESPACE}/`)
        ? `Ingress sees the balancer's address and not the client's, so allow the namespace ${GATEWAY_NAMESPACE} with a namespaceSelector`
        : add,
    ),
  ];
}

/** `shop/web-1 (192.0.2.1, 2001:db8::1)`. */
function describeEnds(ends: readonly ConnectionEnd[]): string {
  const addresses = new Map<string, string[]>();
  for (const { name, address } of ends) append(addresses, name, address ? formatAddress(address) : name);
  return some(
    [...addresses].map(([name, own]) =>
      own.includes(name) ? name : `${name} (${[...new Set(own)].join(', ')})`,
    ),
  );
}

/** What is wrong with the policies that isolate, and with the pods that should be filtered. */
function warnings(
  facts: ClusterFacts,
  connections: readonly PodConnection[],
  outcomes: readonly FilterOutcome[],
): Problem[] {
  const policies = outcomes.flatMap(({ connection, kind }) => {
    const [{ pod }] = endsOf(connection, kind);
    if (!pod || kind === 'visibility') return [];
    return policiesOn(facts, pod, connection.attachment).certain.filter((policy) => policy[kind]);
  });
  const pods = new Set(connections.flatMap(({ from, to }) => [from.pod ?? [], to.pod ?? []].flat()));
  return [
    ...[...new Set(policies)].flatMap((policy) => policyWarnings(facts, policy)),
    ...[...pods]
      .flatMap((pod) => unenforcedPolicy(pod) ?? [])
      .filter(({ reason }) => reason !== POLICY_TOO_LARGE),
  ];
}

function doubts(facts: ClusterFacts, outcomes: readonly FilterOutcome[]): ProblemOrUnchecked[] {
  const unknown = KINDS.flatMap((kind) =>
    groupDoubts(
      outcomes.flatMap(({ connection, kind: its, found }) =>
        its === kind && found.verdict === 'unknown' ? [[endsOf(connection, kind)[0].name, found.why]] : [],
      ),
      (names) => `the ${kind === 'visibility' ? 'closed ports' : `${kind} policies`} of ${some(names)}`,
    ),
  );
  const decided = outcomes.filter(({ found }) => found.verdict !== 'unknown');
  const pods = new Set(decided.flatMap(({ connection, kind }) => endsOf(connection, kind)[0].pod ?? []));
  const mayNeedPeers = !facts.peers && decided.some(({ found }) => found.verdict === 'allowed');
  return [
    ...unknown,
    ...groupDoubts(
      [...pods].map((pod) => [keyOf(pod), doubtOnRules(facts, pod)]),
      (names) => `whether the filters are in place in ${some(names)}`,
    ),
    ...(mayNeedPeers ? [unchecked('whether the peers are published', 'you may not list PeerSlices')] : []),
  ];
}

function doubtOnRules({ daemons }: ClusterFacts, pod: PodFacts): string | undefined {
  const { report, doubt } = observe(daemons, pod);
  return doubt ?? (report?.problem === undefined ? undefined : 'its rules are not as planned');
}
