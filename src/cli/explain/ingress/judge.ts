/** Follows an Ingress to its claim, balancer, proxies, Services and backends. */
import { secretsOf, unsupportedAnnotations } from '../../../diagnosis/ingress/backends';
import type { IngressInfo } from '../../../diagnosis/ingress/objects';
import { ingressClassOf, placeIngress } from '../../../diagnosis/ingress/placement';
import { proxiesNotReady } from '../../../diagnosis/ingress/proxies';
import { describeRoute, routeIngresses, type RoutedIngress } from '../../../diagnosis/ingress/routes';
import { keyOf } from '../../../kube/objects';
import { Label } from '../../../model/api/names';
import { append } from '../../../model/groups';
import { oldestFirst } from '../../../model/oldest-first';
import {
  check,
  error,
  unchecked,
  withSeverity,
  type CheckResult,
  type ProblemOrUnchecked,
} from '../../check';
import { controllerProblems } from '../../cluster/daemons';
import type { ClusterFacts } from '../../cluster/facts';
import type { IngressFacts } from '../../cluster/ingresses';
import type { PodFacts } from '../../cluster/pods';
import { count, some } from '../../output/words';
import { explain, type Explanation } from '../judge';
import { outcomeOf, type StepsOutcome } from '../outcome';
import type { PortalReport } from '../steps/outside';
import { backendJudge, type BackendReport, type JudgedBackend } from './backends';

export interface IngressExplanation extends StepsOutcome {
  readonly namespace: string;
  readonly name: string;
  readonly className?: string;
  readonly hosts: readonly string[];
  readonly addresses: readonly string[];
  readonly claim?: string;
  /** With the claim and the balancer. */
  readonly wayIn?: PortalReport;
  readonly proxies?: {
    readonly name: string;
    readonly pods: readonly { readonly name: string; readonly node?: string; readonly ready: boolean }[];
  };
  readonly routes: readonly (BackendReport & { readonly route: string })[];
}

/** What is known of a Secret. */
export type SecretJudge = (ingress: IngressInfo, name: string) => readonly ProblemOrUnchecked[];

/** What Ingresses with the same proxies share. */
interface SharedProxies {
  readonly name: string;
  readonly pods: readonly PodFacts[];
  readonly steps: readonly CheckResult[];
  readonly entrance?: Explanation;
}

const OUTSIDE_STEPS = ['Outside', 'Gateway', 'Outside policies'];

export function explainIngresses(
  known: IngressFacts,
  facts: ClusterFacts,
  judgeSecret: SecretJudge,
): IngressExplanation[] {
  const groups = new Map<string, IngressInfo[]>();
  // One that no proxies serve is a group by itself.
  for (const ingress of oldestFirst(known.ingresses))
    append(groups, `${ingress.namespace}/${known.servedBy.get(keyOf(ingress)) ?? ingress.uid}`, ingress);
  const explanations = [...groups.values()].flatMap((ingresses) => {
    const [{ namespace, name: first } = { namespace: '', name: '' }] = ingresses;
    const name = known.servedBy.get(keyOf({ namespace, name: first }));
    const proxies = name === undefined ? undefined : judgeProxies(namespace, name, known, facts);
    const client = proxies?.pods.find(({ running, terminating }) => running?.ready && !terminating);
    const judgeBackend = backendJudge(namespace, known, facts, client);
    return routeIngresses(ingresses).map((routed) => {
      const backends = routed.routes.map(({ backend }) => judgeBackend(backend));
      const steps = [
        checkIngress(routed, known, facts),
        ...(proxies?.steps ?? [noProxies(facts)]),
        checkSecrets(routed.ingress, judgeSecret),
        checkBackends(backends),
      ];
      return describe(
        routed,
        proxies,
        backends,
        steps.flatMap((step) => step ?? []),
      );
    });
  });
  return explanations.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

function describe(
  { ingress, routes }: RoutedIngress,
  proxies: SharedProxies | undefined,
  backends: readonly JudgedBackend[],
  steps: readonly CheckResult[],
): IngressExplanation {
  const { namespace, name, className, addresses, spec } = ingress;
  const wayIn = proxies?.entrance?.waysIn.find(({ type }) => type === 'LoadBalancer');
  const requests = check(
    'Requests',
    undefined,
    unchecked('whether requests are answered', 'explain sends none'),
  );
  return {
    namespace,
    name,
    className,
    hosts: [...new Set(spec.rules?.map(({ host = '*' }) => host) ?? ['*'])],
    addresses,
    claim: wayIn?.claim?.name ?? ingress.claim,
    wayIn,
    proxies: proxies && {
      name: proxies.name,
      pods: proxies.pods.map((pod) => ({
        name: pod.name,
        node: pod.nodeName,
        ready: pod.running?.ready ?? false,
      })),
    },
    routes: backends.map(({ report }, index) => ({
      route: routes[index] ? describeRoute(routes[index]) : '',
      ...report,
    })),
    ...outcomeOf(steps, [requests]),
  };
}

function checkIngress(
  { ingress, problems }: RoutedIngress,
  { classes }: IngressFacts,
  { claims }: ClusterFacts,
): CheckResult {
  const ofClass = classes && ingressClassOf(ingress, classes);
  const classOfClaim = (name: string): string | undefined =>
    claims
      ? claims.find(({ metadata }) => metadata.namespace === ingress.namespace && metadata.name === name)
          ?.spec.className
      : ofClass?.balancerClass;
  // One who may not read the class takes it to be the claim's.
  const assumed = { name: ingress.className ?? '', uid: '', isOurs: true, isDefault: false };
  const placement = placeIngress(
    ingress,
    ofClass ?? { ...assumed, balancerClass: classOfClaim(ingress.claim ?? '') ?? '' },
    classOfClaim,
  );
  const known = ofClass !== undefined || claims !== undefined;
  return check(
    'Ingress',
    `of class ${ofClass?.name ?? ingress.className ?? 'none'}, on ${ingress.claim === undefined ? "its namespace's own claim" : `the claim ${ingress.claim}`}`,
    ...ingress.keyProblems.map((problem) =>
      withSeverity(ingress.hasMisspelledClaim ? 'error' : 'warning', problem),
    ),
    ...(known && 'problems' in placement ? placement.problems : []),
    ...unsupportedAnnotations(ingress),
    ...problems.map((problem) => withSeverity('warning', problem)),
    ...(classes ? [] : [unchecked('its IngressClass', 'you may not list IngressClasses')]),
  );
}

function noProxies({ daemons }: ClusterFacts): CheckResult {
  return check(
    'Proxies',
    'none serves it',
    ...(daemons ? controllerProblems(daemons.controller) : []),
    error(
      'NoProxies',
      'The controller has given the Ingress to no proxies',
      "See its Events. If it has none, have an administrator set the chart's value ingress.enabled",
    ),
  );
}

/** The proxies are the backends of a Service, whose own steps cover the claim and the balancer. */
function judgeProxies(
  namespace: string,
  name: string,
  known: IngressFacts,
  facts: ClusterFacts,
): SharedProxies {
  const key = keyOf({ namespace, name });
  const pods = (facts.pods.get(namespace) ?? []).filter(({ labels }) => labels[Label.IngressProxy] === name);
  const service = known.services.get(key);
  if (!service) return { name, pods, steps: [noProxies(facts)] };
  const entrance = explain({ service }, facts);
  const outside = entrance.steps.filter((step) => OUTSIDE_STEPS.includes(step.name));
  const ready = pods.filter(({ running, terminating }) => running?.ready && !terminating).length;
  const deployment = known.deployments?.get(key);
  const shortage = deployment && proxiesNotReady(deployment);
  const proxies = check(
    'Proxies',
    `${name} has ${count(ready, 'ready pod')}`,
    ...(shortage ? [withSeverity(ready > 0 ? 'warning' : 'error', shortage)] : []),
    ...entrance.steps
      .filter((step) => !outside.includes(step))
      .flatMap((step) => [...step.problems, ...(step.name === 'Agent' ? step.unchecked : [])]),
  );
  return { name, pods, entrance, steps: [...outside, proxies] };
}

function checkSecrets(ingress: IngressInfo, judgeSecret: SecretJudge): CheckResult | undefined {
  const names = secretsOf(ingress);
  if (names.length === 0) return undefined;
  return check('Certificates', `from ${some(names)}`, ...names.flatMap((name) => judgeSecret(ingress, name)));
}

function checkBackends(backends: readonly JudgedBackend[]): CheckResult {
  const distinct = [...new Set(backends)];
  const summary = distinct.length > 0 ? some(distinct.map(({ report }) => report.service)) : 'it has no path';
  return check('Services', summary, ...distinct.flatMap(({ results }) => results));
}
