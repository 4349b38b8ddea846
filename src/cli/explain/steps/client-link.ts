/** What the client's agent sees in it: its link, and whether its rules are in place. */
import { keyOf } from '../../../kube/objects';
import { familyOf, formatAddress, type Family } from '../../../model/net/address';
import { Annotation } from '../../../model/api/names';
import type { LinkReport, PodReport } from '../../../model/api/pod-report';
import { check, unchecked, type CheckResult, type Unchecked, withSeverity } from '../../check';
import { agentOn } from '../../cluster/daemons';
import type { PodFacts } from '../../cluster/pods';
import { deadLink, observe } from '../../cluster/pod-reports';
import { some } from '../../output/words';
import { asReported, missingAddress } from '../link-problems';
import { LAST_CHANGE, lastChangeMs, renewedSince } from '../lease-renewal';
import { onNetwork, type ExplainContext } from '../context';
import type { Problem } from '../../../model/problem';

const STATE_WORDS = {
  down: 'is down',
  'no-carrier': 'has no carrier',
  removed: 'is gone',
  'no-address': 'has lost its addresses',
  bridged: 'is bridged',
  none: 'is no kernel link',
};

export function checkClientLink(context: ExplainContext): CheckResult | undefined {
  const { client, facts } = context;
  if (!client || client.hostNetwork) return undefined;
  const observation = observe(facts.daemons, client);
  const { report, doubt } = observation;
  const links = report ? onNetwork(context, report.links) : [];
  const problems = report ? linkProblems(context, client, report) : [];
  const driven = links.filter(({ state }) => state !== 'none' && state !== 'bridged');
  const why =
    doubt ??
    (driven.length === 0 && problems.length === 0
      ? 'its agent sees no kernel link on the network'
      : undefined);
  return check(
    'Client link',
    why === undefined ? links.map(describeLink).join('; ') : undefined,
    ...problems.map((problem) => asReported(observation, problem)),
    ...(why === undefined ? [] : [unchecked("the client's link", why)]),
  );
}

function describeLink({ interface: name, state, addresses }: LinkReport): string {
  if (name === '') return 'is not known';
  if (state === 'up') return `${name} is up, with ${some(addresses.map(formatAddress)) || 'no address'}`;
  return `${name} ${STATE_WORDS[state]}`;
}

function linkProblems(context: ExplainContext, client: PodFacts, report: PodReport): Problem[] {
  const { headless, families } = context.info;
  const links = onNetwork(context, report.links);
  const live = links.filter(({ state }) => state === 'up');
  const dead = links.flatMap((link): Problem[] => {
    const problem = deadLink(client, link);
    return problem
      ? [withSeverity(live.length === 0 || link.carries.length > 0 ? 'error' : 'warning', problem)]
      : [];
  });
  if (live.length === 0)
    return dead.length > 0 || headless
      ? dead
      : links.slice(0, 1).map((link) => withSeverity('error', notInKernel(link)));

  const has = (family: Family): boolean =>
    live.some(({ addresses }) => addresses.some((address) => familyOf(address) === family));
  const unusable = !families.some(has);
  const lost = live.flatMap((link) =>
    client.interfaces
      .filter(
        (entry) =>
          entry.attachment === link.attachment && (entry.interface ?? link.interface) === link.interface,
      )
      .flatMap(({ addresses }) => addresses.filter((address) => families.includes(familyOf(address))))
      .flatMap((address) => missingAddress(client, report, link, address) ?? []),
  );
  const problems = lost.length === 0 && unusable ? [withoutAddress(live, families)] : lost;
  return [...dead, ...problems.map((problem) => withSeverity(unusable ? 'error' : 'warning', problem))];
}

function notInKernel({ interface: name, attachment, state }: LinkReport): Problem {
  if (name === '') {
    return {
      reason: 'LinkUnknown',
      cause: `Its agent doesn't know which link is on ${attachment}, so that network's Services are refused`,
      cure: `If that lasts, check that the pod's annotation ${Annotation.NetworkStatus} names the interface, and recreate the pod`,
    };
  }
  return {
    reason: 'ClientWithoutLink',
    cause: `The pod's ${name} is ${state === 'bridged' ? 'bridged to a guest' : 'not driven by the kernel'}, so its connections pass none of Byway's rules`,
    cure: 'Connect to a load balancer, or use a headless Service',
  };
}

function withoutAddress(links: readonly LinkReport[], families: readonly Family[]): Problem {
  return {
    reason: 'ClientWithoutAddress',
    cause: `The pod's ${some(links.map((link) => link.interface))} has no usable ${families.join(' or ')} address`,
    cure: 'Find what removed it, and recreate the pod',
  };
}

export function checkRules(context: ExplainContext): CheckResult | undefined {
  const { client, facts, info } = context;
  if (!client || client.hostNetwork || info.headless) return undefined;
  const observation = observe(facts.daemons, client);
  const { report, doubt } = observation;
  const links = report ? onNetwork(context, report.links) : [];
  const problems = report ? ruleProblems(context, client, report) : [];
  const results = problems.map((problem) => asReported(observation, problem));
  const why =
    doubt ?? (links.length === 0 && !facts.podNetworks ? 'you may not read PodNetworks' : undefined);
  if (why !== undefined) return check('Rules', undefined, ...results, unchecked("the client's rules", why));
  const by = links.filter(({ carries }) => carries.length > 0).map((link) => link.interface);
  const summary =
    by.length > 0 && report?.problem === undefined ? `is programmed, by ${some(by)}` : 'is not programmed';
  return check('Rules', `${keyOf(client)} ${summary}`, ...results, ...sinceLastChange(context, client));
}

function sinceLastChange({ service, facts }: ExplainContext, { nodeName = '' }: PodFacts): Unchecked[] {
  const renewedAt = facts.daemons && agentOn(facts.daemons, nodeName).renewedAt;
  if (renewedSince(renewedAt, lastChangeMs(service, facts))) return [];
  return [unchecked(LAST_CHANGE, `the agent on ${nodeName} hasn't been heard from since`)];
}

function ruleProblems(context: ExplainContext, client: PodFacts, report: PodReport): Problem[] {
  const { info, intent, facts } = context;
  if (report.problem !== undefined) return [notAsPlanned(client, report.problem)];
  const links = onNetwork(context, report.links);
  if (links.length === 0) {
    const cause = `Its agent knows of no link on ${intent.attachment}, which the annotation ${Annotation.NetworkStatus} lists`;
    return facts.podNetworks ? [withSeverity('error', notProgrammed(client, cause))] : [];
  }
  const wrong = links.flatMap((link) => wrongLink(context, client, link) ?? []);
  // The steps before have given the cause where the link is dead or has no address.
  const possible = info.families.filter((family) =>
    links.some(
      ({ state, addresses }) => state === 'up' && addresses.some((each) => familyOf(each) === family),
    ),
  );
  const lacking = possible.filter((family) => !links.some(({ carries }) => carries.includes(family)));
  const cause = `Its agent sends no ${lacking.join(' or ')} connection by ${some(links.map((link) => link.interface))}`;
  const severity = lacking.length === possible.length ? 'error' : 'warning';
  return [
    ...wrong.map((problem) => withSeverity('error', problem)),
    ...(lacking.length > 0 ? [withSeverity(severity, notProgrammed(client, cause))] : []),
  ];
}

export function notAsPlanned(pod: PodFacts, reported: string): Problem {
  const cause = `The pod's rules are not as planned: ${reported.replace(/\.$/, '')}`;
  return withSeverity('error', notProgrammed(pod, cause));
}

function notProgrammed({ nodeName = '' }: PodFacts, cause: string): Problem {
  const cure = `Run "byway doctor --node ${nodeName}", and read the pod's Events`;
  return { reason: 'NotProgrammed', cause, cure };
}

function wrongLink(context: ExplainContext, client: PodFacts, link: LinkReport): Problem | undefined {
  const entries = client.interfaces.filter((entry) => entry.interface === link.interface);
  if (link.carries.length === 0 || entries.length === 0 || onNetwork(context, entries).length > 0)
    return undefined;
  return {
    reason: 'WrongLink',
    cause: `Connections leave by ${link.interface}, which the annotation ${Annotation.NetworkStatus} puts on ${entries[0]?.attachment ?? 'the primary network'}`,
    cure: 'If that lasts, recreate the pod, and let nothing else write that annotation',
  };
}
