import { keyOf } from '../../kube/objects';
import type { Check, Problem } from '../check';
import type { Facts } from '../cluster/facts';
import { checkClient, checkVisibility } from './client-steps';
import { checkAgents, checkController, checkOwnSlices } from './delivery-steps';
import { checkOutside, waysInto, type WayIn } from './outside';
import { pathsOf, type Path } from './paths';
import { checkPods, checkReadiness, checkSelector, checkTargetPorts } from './pod-steps';
import { checkRoute } from './route-step';
import { checkNetwork, checkPort, checkService, checkUnserved } from './service-steps';
import { addressesOn, clientLinks, type Question, type Subject, subjectOf } from './subject';

export interface Explanation {
  readonly service: string;
  readonly network?: string;
  readonly client?: { readonly pod: string; readonly node?: string; readonly addresses: readonly string[] };
  readonly works: boolean;
  /** The first step that fails. */
  readonly failure?: Problem & { readonly step: string };
  /** Up to that one. */
  readonly steps: readonly Check[];
  /** As published, whether or not the client gets that far. */
  readonly paths: readonly Path[];
  readonly waysIn: readonly WayIn[];
}

export function explain(question: Question, facts: Facts): Explanation {
  const { service, client } = question;
  const subject = subjectOf(question, facts);
  const paths = subject ? pathsOf(subject) : [];
  const waysIn = subject ? waysInto(subject) : [];
  const all = subject ? stepsOf(subject, paths, waysIn) : [checkUnserved(service)];
  const failed = all.find(({ verdict }) => verdict === 'failed');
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
    failure: failed?.problems[0] && { step: failed.name, ...failed.problems[0] },
    steps: failed ? all.slice(0, all.indexOf(failed) + 1) : all,
    paths,
    waysIn,
  };
}

/** The user's own objects come first: an agent that is down shouldn't hide a mistake that would outlast it. */
function stepsOf(subject: Subject, paths: readonly Path[], waysIn: readonly WayIn[]): Check[] {
  const backends =
    subject.intent.backends.from === 'slices'
      ? [checkOwnSlices]
      : [checkSelector, checkPods, checkReadiness, checkTargetPorts, checkController];
  return [
    ...[checkService, checkNetwork, checkClient, checkVisibility, checkPort, ...backends].map((step) =>
      step(subject),
    ),
    checkRoute(subject, paths),
    checkOutside(subject, waysIn),
    checkAgents(subject),
  ].filter((step) => step !== undefined);
}
