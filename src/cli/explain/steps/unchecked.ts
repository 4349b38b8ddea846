/** What a connection also needs, and neither the API server nor an agent can see. */
import { check, unchecked, warning, type CheckResult } from '../../check';
import { some } from '../../output/words';
import type { UsedBackend } from '../backends';
import type { PortalReport } from './outside';
import { askedPorts } from './service';
import type { ExplainContext } from '../context';

const NO_PACKETS = 'explain sends no packet';

export function uncheckableSteps(context: ExplainContext, backends: readonly UsedBackend[]): CheckResult[] {
  const dns = unchecked('the DNS answer', NO_PACKETS);
  return [
    ...(context.info.headless ? [check('DNS', undefined, dns)] : []),
    checkListeners(context, backends),
    check('Underlay', undefined, unchecked(underlayOf(context, backends), NO_PACKETS)),
    check(
      'Firewalls',
      undefined,
      unchecked("the pods' own firewalls, routes and routing rules", 'Byway reads only its own rules'),
    ),
  ];
}

/** An agent that was killed or frozen a moment ago looks like one that has nothing new to report. */
export function checkChanges(
  { client, facts }: ExplainContext,
  backends: readonly UsedBackend[],
  waysIn: readonly PortalReport[],
): CheckResult {
  const gateways = client
    ? []
    : waysIn.flatMap(({ balancer }) => balancer?.gateways.filter(({ active }) => active) ?? []);
  const nodes = new Set([client?.nodeName, ...[...backends, ...gateways].map(({ node }) => node)]);
  const ages = [...nodes].flatMap((node) => facts.daemons?.byNode.get(node ?? '')?.secondsSinceSeen ?? []);
  const oldest = ages.length > 0 ? ` (${Math.max(...ages)}s ago)` : '';
  return check(
    'Changes',
    undefined,
    unchecked(`changes since the agents were last heard${oldest}`, 'explain reads their last reports'),
    unchecked("changes to Byway's rules since the last audit", 'only an audit finds them'),
  );
}

/** A readiness probe that passes shows a listener, though only at the pod's primary address. */
function checkListeners(context: ExplainContext, backends: readonly UsedBackend[]): CheckResult {
  const targets = askedPorts(context).map(
    ({ port, targetPort = port, protocol = 'TCP' }) => `${targetPort}/${protocol}`,
  );
  const ports = new Set<string>();
  const unprobed = new Set<string>();
  for (const { pod, ports: own } of backends) {
    for (const port of own.size > 0 ? own : targets) {
      ports.add(port);
      if (!pod?.running?.ready || !pod.probedPorts.includes(port)) unprobed.add(port);
    }
  }
  const unready = backends.flatMap(({ pod }) =>
    pod?.running && !pod.running.ready && !pod.running.terminating ? pod.name : [],
  );
  const warnings =
    unready.length > 0 && context.info.publishNotReady && !context.info.headless
      ? [
          warning(
            'UnreadyBackends',
            `Connections go to pods that aren't Ready (${some([...new Set(unready)])}), as publishNotReadyAddresses is set`,
            'Unset it, unless they serve all the same',
          ),
        ]
      : [];
  if (ports.size === 0)
    return check('Listeners', undefined, unchecked('whether the backends listen', NO_PACKETS));
  if (unprobed.size > 0) {
    const what = `whether the backends listen on ${some([...unprobed])}`;
    return check('Listeners', undefined, ...warnings, unchecked(what, 'no passing readiness probe shows it'));
  }
  return check(
    'Listeners',
    `readiness probes reach ${some([...ports])}`,
    unchecked('whether the backends listen at their secondary addresses too', 'probes go to the primary one'),
  );
}

/** Even two pods of one node may be kept apart, as by macvlan's private mode. */
function underlayOf({ client }: ExplainContext, backends: readonly UsedBackend[]): string {
  const nodes = [...new Set([client?.nodeName, ...backends.map(({ node }) => node)])];
  const known = nodes.filter((node) => node !== undefined).sort();
  if (known.length < nodes.length) return 'the network between the client and the backends';
  return `the network between ${known.length > 1 ? some(known) : `the pods on ${known.join()}`}`;
}
