import { AGENT_LEASE_SECONDS } from '../../model/api/agent-lease';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import { describeFinding, type Finding } from '../../sandbox/garbage-finding';
import { pluginLogPath } from '../../state/plugin-log';
import { check, type CheckResult, error, warning } from '../check';
import { age, count } from '../output/words';
import type { NodeFacts } from './gather';

const RECENT_SECONDS = 3600;
const AGENT_WRITES = "The agent writes it anew within 30 seconds; if it doesn't, read its log";

export function checkAgent({ state: { agent }, paths }: NodeFacts): CheckResult {
  if (agent === 'answers') return check('Agent', 'answers');
  return check(
    'Agent',
    agent === 'silent' ? "doesn't answer" : 'is not running',
    error(
      'AgentDown',
      `No agent answers in ${paths.stateDir}, so this node's pods keep their Services as they last were`,
      `Find its pod with "kubectl -n ${SYSTEM_NAMESPACE} get pods -o wide", and read its log`,
    ),
  );
}

export function checkSnapshot({ state, paths }: NodeFacts): CheckResult {
  const { ageSeconds, agent, attachments, services, unusable } = state;
  const problems = unusable.map((cause) =>
    error(
      'SnapshotUnusable',
      cause,
      agent === 'answers' ? AGENT_WRITES : 'Start the agent, which writes it anew',
    ),
  );
  if (ageSeconds === undefined) {
    const absent =
      agent === 'answers'
        ? error(
            'NoSnapshot',
            `The agent runs, but its snapshot in ${paths.stateDir} is lost or not written yet`,
            AGENT_WRITES,
          )
        : error(
            'NoSnapshot',
            `No agent has finished a snapshot in ${paths.stateDir}, so new pods get no Services`,
            'Start the agent, or pass --state-dir',
          );
    return check('Snapshot', 'none', ...(problems.length > 0 ? problems : [absent]));
  }
  if (ageSeconds > AGENT_LEASE_SECONDS) {
    const cause = `It was last known to be current ${age(ageSeconds)} ago, and new pods get the Services of that time`;
    problems.push(
      agent === 'answers'
        ? error('SnapshotStale', cause, "The agent can't reach the API server or write here: read its log")
        : warning('SnapshotStale', cause, 'Start the agent'),
    );
  }
  return check(
    'Snapshot',
    `${age(ageSeconds)} old, with ${count(attachments.size, 'attachment')} and ${count(services, 'Service')}`,
    ...problems,
  );
}

export function checkPods({ pods: { live, findings }, unrecorded, state }: NodeFacts): CheckResult {
  const cure =
    state.agent === 'answers'
      ? 'The agent restores them; if this comes back, find what else changes rules or routes in the pod'
      : 'Start the agent, which restores them';
  const drifted = live.filter(({ differences }) => differences.length > 0);
  const behind = live.filter(({ outdated }) => outdated.length > 0);
  return check(
    'Pods',
    `${live.length - drifted.length - behind.length} of ${live.length + unrecorded.length} as planned`,
    ...drifted.map(({ name, differences }) =>
      error('RulesDiffer', `In ${name}, ${differences.join(', and ')}`, cure),
    ),
    ...behind.map(({ name, outdated }) =>
      warning(
        'RulesOutdated',
        `In ${name}, the rules are intact but not those that the snapshot asks for: ${outdated.join(', ')}`,
        state.agent === 'answers'
          ? "Look again, and if it lasts, read the agent's log"
          : 'Start the agent, which updates them',
      ),
    ),
    ...unrecorded.map((name) =>
      error(
        'RecordLost',
        `Byway's routes are in ${name}, but its record is missing or damaged, so its Services no longer follow changes`,
        state.agent === 'answers'
          ? AGENT_WRITES
          : "Start the agent, or recreate the pod if that doesn't help",
      ),
    ),
    ...findings.map((finding) => findingProblem(finding, state.agent === 'answers')),
  );
}

function findingProblem(finding: Finding, agentRuns: boolean): Problem {
  const cause = `The record of ${describeFinding(finding)}`;
  switch (finding.outcome) {
    case 'unseen':
      return warning(
        'PodOutOfSight',
        cause,
        "Run doctor on the host, or pass --host-root with the host's mounts under it",
      );
    case 'newer':
      return warning('NewerRecord', cause, "Use the agent's release of byway");
    case 'damaged':
      return warning(
        'DamagedRecord',
        cause,
        agentRuns ? AGENT_WRITES : 'Start the agent, or if the pod is gone run "byway cleanup"',
      );
    default:
      return warning('Garbage', cause, 'The agent collects it, or run "byway cleanup"');
  }
}

export function checkLog({ state, paths }: NodeFacts): CheckResult {
  const recent = state.failures.filter(({ secondsAgo }) => secondsAgo < RECENT_SECONDS);
  const last = recent.at(-1);
  if (!last) return check('Plugin log', 'no failure in the last hour');
  const cause = `The last was ${last.verb}, ${age(last.secondsAgo)} ago: ${last.message}`;
  return check(
    'Plugin log',
    `${count(recent.length, 'failure')} in the last hour`,
    warning('PluginFailed', cause, `Read ${pluginLogPath(paths.stateDir)}`),
  );
}
