import { keyOf } from '../../kube/objects';
import { INVALID_JSON } from '../../diagnosis/attachment-problems';
import { ADDRESS_NOT_RESERVED, CLIENT_ADDRESS_NOT_KEPT } from '../../diagnosis/reported/problems';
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
import { checkRoute } from './steps/route';
import { checkNetwork, checkPort, checkService, checkUnserved } from './steps/service';
import { addressesOn, clientLinks, type ExplainRequest, type ExplainContext, contextOf } from './context';
import { checkChanges, uncheckableSteps } from './steps/unchecked';
import { checkVisibility } from './steps/visibility';
import type { Problem } from '../../model/problem';

export interface Explanation {
  readonly service: string;
  readonly network?: string;
  readonly client?: { readonly pod: string; readonly node?: string; readonly addresses: readonly string[] };
  /** No step fails. */
  readonly works: boolean;
  /** Moreover, nothing went unchecked but what Byway can never see. */
  readonly confirmed: boolean;
  /** What the steps left unchecked. */
  readonly unchecked: readonly string[];
  /** The first step that fails. */
  readonly failure?: Problem & { readonly step: string };
  /** Up to that one. */
  readonly steps: readonly CheckResult[];
  /** As published, whether or not the client gets that far. */
  readonly paths: readonly Path[];
  readonly waysIn: readonly PortalReport[];
}

/** Whether a warning bears on connections to the Service's own addresses, as they are made now. */
export function mayBreakConnections(reason: string): boolean {
  return ![
    'NextStartRefused',
    'PrimaryAddressesPublished',
    INVALID_JSON,
    CLIENT_ADDRESS_NOT_KEPT,
    ADDRESS_NOT_RESERVED,
  ].includes(reason);
}

export function explain(request: ExplainRequest, facts: ClusterFacts): Explanation {
  const { service, client } = request;
  const context = contextOf(request, facts);
  const paths = context ? pathsOf(context) : [];
  const waysIn = context ? reportPortals(context) : [];
  const { checked, uncheckable } = context
    ? stepsOf(context, paths, waysIn)
    : { checked: [checkUnserved(service, facts)], uncheckable: [] };
  const failed = checked.find(({ verdict }) => verdict === 'failed');
  const steps = failed ? checked.slice(0, checked.indexOf(failed) + 1) : [...checked, ...uncheckable];
  const links = context ? clientLinks(context) : [];
  return {
    service: keyOf(service.metadata),
    network: context?.intent.attachment,
    client: client && {
      pod: keyOf(client),
      node: client.nodeName,
      addresses: addressesOn(links),
    },
    works: !failed,
    confirmed: !failed && checked.every((step) => step.unchecked.length === 0),
    unchecked: [...new Set(steps.flatMap((step) => step.unchecked.map(({ what }) => what)))],
    failure: failed?.problems[0] && { step: failed.name, ...failed.problems[0] },
    steps,
    paths,
    waysIn,
  };
}

/** The user's own objects come first: an agent that is down shouldn't hide a problem that would outlast it. */
function stepsOf(
  context: ExplainContext,
  paths: readonly Path[],
  waysIn: readonly PortalReport[],
): { checked: CheckResult[]; uncheckable: CheckResult[] } {
  const used = usedBackends(context, paths);
  const backends =
    context.intent.backends.from === 'slices'
      ? [checkOwnSlices]
      : [checkSelector, checkPods, checkReadiness, checkTargetPorts, checkController];
  const checked = [
    ...[checkService, checkNetwork, checkClient].map((step) => step(context)),
    checkAddresses(context, used),
    ...[checkClientLink, checkVisibility, checkPort, ...backends].map((step) => step(context)),
    checkRoute(context, paths),
    checkBackendLinks(context, used),
    checkOutside(context, waysIn),
    checkGateways(context, waysIn),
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
  };
}
