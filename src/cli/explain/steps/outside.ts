/** A Service's portals, and the step for those that start outside the cluster. */
import type { ServiceInfo } from '../../../diagnosis/objects/service';
import { keyOf, type LoadBalancerClaim } from '../../../kube/objects';
import {
  type Address,
  parseAddresses,
  parsePrefixes,
  type Prefix,
  prefixContains,
} from '../../../model/net/address';
import type { ShareType } from '../../../model/api/balancer';
import type { Portal } from '../../../model/api/portals';
import { check, withSeverity, type CheckResult } from '../../check';
import type { ClusterFacts } from '../../cluster/facts';
import {
  reportBalancer,
  reportClaim,
  type BalancerReport,
  type ClaimReport,
} from '../../cluster/balancer-reports';
import { some } from '../../output/words';
import type { ExplainContext } from '../context';
import { isVisible } from './visibility';
import { claimKeyOf, EXPOSED, localPolicyProblems } from '../../../diagnosis/exposure';
import type { Problem } from '../../../model/problem';

/** A portal, with what provides it as far as the user may read. */
export interface PortalReport extends Portal {
  /** The client may not see the Service. */
  readonly refused?: true;
  readonly pools?: readonly string[];
  readonly claim?: ClaimReport;
  readonly balancer?: BalancerReport;
}

export function reportPortals(context: ExplainContext): PortalReport[] {
  const { info, facts } = context;
  const refusal = isVisible(context) === false ? { refused: true as const } : {};
  return info.published.portals.map((listed) => {
    const portal = { ...listed, ...refusal };
    if (portal.type === 'ClusterIP' || portal.type === 'Headless') return portal;
    const addresses = parseAddresses(portal.addresses);
    const holds = (prefix: Prefix): boolean => addresses.some((address) => prefixContains(prefix, address));
    const balancer = facts.balancers?.find(({ status }) =>
      status?.shares?.some((share) => share.addresses.some((address) => portal.addresses.includes(address))),
    );
    const claim = portal.type === 'LoadBalancer' ? claimOf(info, facts) : undefined;
    return {
      ...portal,
      pools: facts.pools
        ?.filter(({ spec }) => parsePrefixes(spec.cidrs).some(holds))
        .map(({ metadata }) => metadata.name),
      claim: claim && reportClaim(claim),
      balancer: balancer && reportBalancer(balancer),
    };
  });
}

function claimOf(service: ServiceInfo, { claims }: ClusterFacts): LoadBalancerClaim | undefined {
  const key = claimKeyOf(service);
  return claims?.find(({ metadata }) => keyOf(metadata) === key);
}

function typesAskedFor({ exposure }: ServiceInfo): ShareType[] {
  const asked = {
    LoadBalancer: exposure?.balancer,
    NodePort: exposure?.nodePort,
    ExternalIP: exposure?.externalIPs.length,
  };
  return (Object.keys(asked) as ShareType[]).filter((type) => asked[type]);
}

export function checkOutside(
  context: ExplainContext,
  portals: readonly PortalReport[],
): CheckResult | undefined {
  const asked = typesAskedFor(context.info);
  if (asked.length === 0) return undefined;
  // A pod that connects to the ClusterIP needs none of this.
  const severity = context.client ? 'warning' : 'error';
  const open = portals.filter(({ type }) => asked.some((each) => each === type));
  const missing = asked.filter((type) => !open.some((portal) => portal.type === type));
  const summary = [
    ...open.map(({ type, addresses }) => `${type} at ${some(addresses)}`),
    ...missing.map((type) => `${type} has no address`),
  ].join('; ');
  const closed = whyClosed(context, missing).map((each) =>
    withSeverity(open.length === 0 ? severity : 'warning', each),
  );
  // Also one that keeps the Service from getting its address.
  const serving = (context.facts.balancers ?? []).filter(({ status }) =>
    status?.shares?.some(({ ports }) => ports.some(({ service }) => service.uid === context.info.uid)),
  );
  const unhealthy = serving.map(reportBalancer).flatMap((balancer) => {
    if (balancer.state === 'Ready') return [];
    const problem = fromCondition(balancer.state, balancer.message ?? '', `loadbalancer ${balancer.name}`);
    return withSeverity(balancer.state === 'Degraded' ? 'warning' : severity, problem);
  });
  const statuses = serving.flatMap(({ status }) => status ?? []);
  const backends = (): Address[] =>
    context.slices.flatMap((slice) => slice.backends.map(({ address }) => address));
  const notKept = localPolicyProblems(context.info, statuses, context.facts.attachmentFacts, backends).map(
    (each) => withSeverity('warning', each),
  );
  return check('Outside', summary, ...closed, ...unhealthy, ...notKept);
}

/** Who gets an address depends on every other tenant's objects, so this repeats the controller's condition. */
function whyClosed({ service }: ExplainContext, missing: readonly ShareType[]): Problem[] {
  const { namespace, name } = service.metadata;
  const exposed = service.status?.conditions?.find(({ type }) => type === EXPOSED);
  if (exposed?.status === 'False')
    return [fromCondition(exposed.reason, exposed.message, `service ${name}`, namespace)];
  if (missing.length === 0) return [];
  const cause = `The controller has published no ${some(missing)} address for it yet`;
  return [{ reason: 'NoOutsideAddress', cause, cure: 'If that lasts, see "byway status"' }];
}

function fromCondition(reason: string, message: string, object: string, namespace?: string): Problem {
  const cure = `For more, see "kubectl ${namespace ? `-n ${namespace} ` : ''}describe ${object}"`;
  return { reason, cause: message.replace(/\.$/, ''), cure };
}
