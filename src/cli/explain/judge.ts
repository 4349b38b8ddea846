import { keyOf } from '../../kube/objects';
import { INVALID_JSON } from '../../diagnosis/attachment-problems';
import { ADDRESS_NOT_RESERVED, CLIENT_ADDRESS_NOT_KEPT } from '../../diagnosis/reported/problems';
import { PORT_NOT_CLOSED } from '../../diagnosis/visibility';
import type { CheckResult } from '../check';
import type { ClusterFacts } from '../cluster/facts';
import { checkAddresses } from './steps/addresses';
import { checkBackendLinks } from './steps/backend-links';
import { usedBackends } from './backends';
import { checkClientLink, checkRules } from './steps/client-link';
import { checkClient } from './steps/client';
import { checkAgents, checkController, checkOwnSlices } from './steps/slices-and-agents';
import { checkGateways, checkOutsideRoute } from './steps/gateways';
import { checkOutside, reportPortals, type PortalReport } from './steps/outside';
import { pathsOf, type Path } from './paths';
import { checkPods, checkReadiness, checkSelector, checkTargetPorts } from './steps/pods';
import { checkReachability } from './steps/reachability';
import { checkRoute } from './steps/route';
import { checkNetwork, checkPort, checkService, checkUnserved } from './steps/service';
import { addressesOn, clientLinks, type ExplainRequest, type ExplainContext, contextOf } from './context';
import { checkChanges, uncheckableSteps } from './steps/unchecked';
import { checkClosedPorts, checkVisibility } from './steps/visibility';
import { outcomeOf, type StepsOutcome } from './outcome';
import type { ConnectionReport, PolicyStep } from './policy/step';
import { checkOutsidePolicies, checkServicePolicies, DENIED_AT_OUTSIDE_ADDRESS } from './steps/policies';

export interface Explanation extends StepsOutcome {
  readonly service: string;
  readonly network?: string;
  readonly client?: { readonly pod: string; readonly node?: string; readonly addresses: readonly string[] };
  /** As published, whether or not the client gets that far. */
  readonly paths: readonly Path[];
  readonly waysIn: readonly PortalReport[];
  /** Those that the steps for policies judged, if anything filters one of them. */
  readonly connections: readonly ConnectionReport[];
}

/** Whether a warning bears on connections to the Service's own addresses, as they are made now. */
export function mayBreakConnections(reason: string): boolean {
  return ![
    'NextStartRefused',
    'PrimaryAddressesPublished',
    INVALID_JSON,
    CLIENT_ADDRESS_NOT_KEPT,
    ADDRESS_NOT_RESERVED,
    PORT_NOT_CLOSED,
    DENIED_AT_OUTSIDE_ADDRESS,
  ].includes(reason);
}

export function explain(request: ExplainRequest, facts: ClusterFacts): Explanation {
  const { service, client } = request;
  const context = contextOf(request, facts);
  const paths = context ? pathsOf(context) : [];
  const waysIn = context ? reportPortals(context) : [];
  const { checked, uncheckable, policies } = context
    ? stepsOf(context, paths, waysIn)
    : { checked: [checkUnserved(service, facts)], uncheckable: [], policies: [] };
  const outcome = outcomeOf(checked, uncheckable);
  const links = context ? clientLinks(context) : [];
  return {
    service: keyOf(service.metadata),
    network: context?.intent.attachment,
    client: client && {
      pod: keyOf(client),
      node: client.nodeName,
      addresses: addressesOn(links),
    },
    ...outcome,
    paths,
    waysIn,
    connections: policies.flatMap(({ step, connections }) =>
      outcome.steps.includes(step) ? connections : [],
    ),
  };
}

/** The user's own objects come first: an agent that is down shouldn't hide a problem that would outlast it. */
function stepsOf(
  context: ExplainContext,
  paths: readonly Path[],
  waysIn: readonly PortalReport[],
): { checked: CheckResult[]; uncheckable: CheckResult[]; policies: PolicyStep[] } {
  const used = usedBackends(context, paths);
  const backends =
    context.intent.backends.from === 'slices'
      ? [checkOwnSlices]
      : [checkSelector, checkPods, checkReadiness, checkTargetPorts, checkController];
  const [inside, outside] = [
    checkServicePolicies(context, used),
    checkOutsidePolicies(context, used, waysIn),
  ];
  const checked = [
    ...[checkService, checkNetwork, checkClient].map((step) => step(context)),
    checkAddresses(context, used),
    ...[checkClientLink, checkVisibility, checkClosedPorts, checkPort, ...backends].map((step) =>
      step(context),
    ),
    checkRoute(context, paths),
    checkBackendLinks(context, used),
    checkReachability(context, paths),
    inside?.step,
    checkOutside(context, waysIn),
    checkGateways(context, waysIn),
    outside?.step,
    checkRules(context),
    checkAgents(context),
  ];
  const uncheckable = [
    ...uncheckableSteps(context, used),
    checkOutsideRoute(context, waysIn),
    checkChanges(context, used, waysIn),
  ];
  return {
    checked: checked.filter((step) => step !== undefined),
    uncheckable: uncheckable.filter((step) => step !== undefined),
    policies: [inside, outside].filter((step) => step !== undefined),
  };
}
