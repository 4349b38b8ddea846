import { check, withSeverity, type CheckResult } from '../../check';
import { count } from '../../output/words';
import type { Path } from '../paths';
import type { ExplainContext } from '../context';
import type { Problem } from '../../../model/problem';

/** What the agent makes of the slices, for the client's node. */
export function checkRoute(context: ExplainContext, paths: readonly Path[]): CheckResult | undefined {
  if (context.info.headless) return undefined;
  const live = paths.filter(({ fate }) => fate === 'forwarded');
  const used = new Set(
    live.flatMap(({ backends }) =>
      backends.filter((each) => each.used).map((each) => each.pod ?? each.address),
    ),
  );
  const { sessionAffinity, internalTrafficPolicy } = context.service.spec ?? {};
  const summary = [
    `to ${count(used.size, 'backend')}`,
    ...(internalTrafficPolicy === 'Local' ? ["only on the client's node"] : []),
    ...(sessionAffinity === 'ClientIP' ? ['the same for all connections of a client'] : []),
  ].join(', ');
  const dead = paths.find(({ fate }) => fate === 'dropped') ?? paths.find(({ fate }) => fate === 'refused');
  // The steps before have given the cause of a selector's dead port.
  const explained = dead?.fate === 'refused' && live.length > 0 && context.intent.backends.from !== 'slices';
  if (!dead || explained) return check('Route', summary);
  const problem = dead.fate === 'dropped' ? noLocalBackend(context) : portWithoutBackends(context, dead);
  return check('Route', summary, withSeverity(live.length > 0 ? 'warning' : 'error', problem));
}

function noLocalBackend({ client }: ExplainContext): Problem {
  return {
    reason: 'NoLocalBackend',
    cause: `internalTrafficPolicy is Local and no ready backend is on ${client?.nodeName ?? ''}, so packets are dropped`,
    cure: 'Run a backend on that node, or set the policy to Cluster',
  };
}

function portWithoutBackends(context: ExplainContext, path: Path): Problem {
  const { family, port = 0, protocol = '' } = path;
  return {
    reason: 'PortWithoutBackends',
    cause: `No ${family} slice has a ready endpoint for port ${port}/${protocol}, so it is refused`,
    cure: cureFor(context, path),
  };
}

function cureFor(
  { intent, slices }: ExplainContext,
  { family, protocol = '', portName, backends }: Path,
): string {
  if (intent.backends.from !== 'slices')
    return 'Have a pod with that port become Ready; if one is, see "byway status"';
  if (!slices.some((slice) => slice.family === family))
    return `Write a slice with addressType ${family}, or take ${family} out of spec.ipFamilies`;
  if (backends.length > 0) return 'Set conditions.ready on the endpoints that are';
  return `Give a slice's port the name and protocol of the Service's: ${portName ? `"${portName}"` : 'no name'} and ${protocol}`;
}
