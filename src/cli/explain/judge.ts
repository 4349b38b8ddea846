import { keyOf } from '../../kube/objects';
import { INVALID_JSON } from '../../diagnosis/attachment-problems';
import type { CheckResult } from '../check';
import type { Facts } from '../cluster/facts';
import { checkAddresses } from './steps/addresses';
import { checkBackendLinks } from './steps/backend-links';
import { usedBackends } from './backends';
import { checkClientLink, checkRules } from './steps/client-link';
import { checkClient } from './steps/client';
import { checkAgents, checkController, checkOwnSlices } from './steps/slices-and-agents';
import { checkGateways, checkOutsideRoute } from './steps/gateways';
import { checkOutside, waysInto, type WayIn } from './steps/outside';
import { pathsOf, type Path } from './paths';
import { checkPods, checkReadiness, checkSelector, checkTargetPorts } from './steps/pods';
import { checkRoute } from './steps/route';
import { checkNetwork, checkPort, checkService, checkUnserved } from './steps/service';
import { addressesOn, clientLinks, type Question, type Subject, subjectOf } from './context';
import { checkChanges, checkUnseen } from './steps/unchecked';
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
  readonly waysIn: readonly WayIn[];
}

/** Whether a warning bears on connections to the Service's own addresses, as they are made now. */
export function mayBreakConnections(reason: string): boolean {
  return !['NextStartRefused', 'PrimaryAddressesPublished', INVALID_JSON].includes(reason);
}

export function explain(question: Question, facts: Facts): Explanation {
  const { service, client } = question;
  const subject = subjectOf(question, facts);
  const paths = subject ? pathsOf(subject) : [];
  const waysIn = subject ? waysInto(subject) : [];
  const { seen, unseen } = subject
    ? stepsOf(subject, paths, waysIn)
    : { seen: [checkUnserved(service, facts)], unseen: [] };
  const failed = seen.find(({ verdict }) => verdict === 'failed');
  const steps = failed ? seen.slice(0, seen.indexOf(failed) + 1) : [...seen, ...unseen];
  const links = subject ? clientLinks(subject) : [];
  return {
    service: keyOf(service.metadata),
    network: subject?.intent.attachment,
    client: client && {
      pod: keyOf(client),
      node: client.nodeName,
      addresses: addressesOn(links),
    },
    works: !failed,
    confirmed: !failed && seen.every((step) => step.unchecked.length === 0),
    unchecked: [...new Set(steps.flatMap((step) => step.unchecked.map(({ what }) => what)))],
    failure: failed?.problems[0] && { step: failed.name, ...failed.problems[0] },
    steps,
    paths,
    waysIn,
  };
}

/** The user's own objects come first: an agent that is down shouldn't hide a problem that would outlast it. */
function stepsOf(
  subject: Subject,
  paths: readonly Path[],
  waysIn: readonly WayIn[],
): { seen: CheckResult[]; unseen: CheckResult[] } {
  const used = usedBackends(subject, paths);
  const backends =
    subject.intent.backends.from === 'slices'
      ? [checkOwnSlices]
      : [checkSelector, checkPods, checkReadiness, checkTargetPorts, checkController];
  const seen = [
    ...[checkService, checkNetwork, checkClient].map((step) => step(subject)),
    checkAddresses(subject, used),
    ...[checkClientLink, checkVisibility, checkPort, ...backends].map((step) => step(subject)),
    checkRoute(subject, paths),
    checkBackendLinks(subject, used),
    checkOutside(subject, waysIn),
    checkGateways(subject, waysIn),
    checkRules(subject),
    checkAgents(subject),
  ];
  const unseen = [
    ...checkUnseen(subject, used),
    checkOutsideRoute(subject, waysIn),
    checkChanges(subject, used, waysIn),
  ];
  return {
    seen: seen.filter((step) => step !== undefined),
    unseen: unseen.filter((step) => step !== undefined),
  };
}
