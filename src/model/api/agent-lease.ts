/** Each agent renews a Lease in Byway's namespace, and reports on its node in the annotations. */
import { type Address, formatAddress } from '../net/address';
import { printable } from '../problem';
import { stringsInJson } from '../typed-json';

export const AGENT_LEASE_PREFIX = 'agent-';
export const AGENT_LEASE_SECONDS = 40;

export const AgentReport = {
  Version: 'byway.dev/version',
  Backend: 'byway.dev/backend',
  /** What keeps the node from being current, as a sentence. Absent when nothing does. */
  Problem: 'byway.dev/problem',
  /** How many pods the agent keeps. */
  Pods: 'byway.dev/pods',
  /** Where the plugin is on the node: a `Placement`. */
  Placement: 'byway.dev/placement',
  /** Present while the node's plugin directory lacks the executable, which Byway's IPAM needs in any placement. */
  NoBinary: 'byway.dev/no-binary',
  /** `thick` or `thin`. Absent without Multus's config file. */
  Multus: 'byway.dev/multus',
  /** Why the plugin is not where it should be, with the cure. Absent when it is. */
  InstallProblem: 'byway.dev/install-problem',
  /** Why an uninstaller with the agent's paths would fail, with the cure. Absent if it wouldn't. */
  WrongPaths: 'byway.dev/wrong-paths',
  /** A JSON list of the node's configs that call the plugin and that Byway didn't write. Absent without any. */
  OthersConfigs: 'byway.dev/others-configs',
  /** Present while Istio's plugin is in Byway's conflist. */
  Istio: 'byway.dev/istio',
  /** A JSON list of sentences: settings of this node that have no effect, each with its cure. */
  Warnings: 'byway.dev/warnings',
  /** A JSON list of the links that attachments name as their parent and this node lacks. Absent until checked. */
  MissingParents: 'byway.dev/missing-parents',
  /** A JSON list of the global namespaces, where Byway attaches with namespace isolation. Otherwise absent. */
  Isolation: 'byway.dev/isolation',
  /** A JSON list of the backends that don't answer the node's pods, each as `network address`. Absent without any. */
  Unreachable: 'byway.dev/unreachable',
} as const;

/** Keeps the Lease far below the limit on annotations. */
const MAX_UNREACHABLE = 256;

/** On the controller's Lease: what keeps the leader from being current, as a sentence. Absent when nothing does. */
export const CONTROLLER_PROBLEM = AgentReport.Problem;

export function agentLeaseName(node: string): string {
  return AGENT_LEASE_PREFIX + node;
}

type Annotations = Readonly<Record<string, string | undefined>>;

/** Each is a whole sentence or two, with its full stop. */
export function warningsIn(annotations: Annotations): string[] {
  return listIn(annotations[AgentReport.Warnings]) ?? [];
}

/** Gives `undefined` if the agent hasn't checked. */
export function missingParentsIn(annotations: Annotations): string[] | undefined {
  return listIn(annotations[AgentReport.MissingParents]);
}

/** Gives `undefined` for a node where Byway doesn't attach, or does so without isolation. */
export function globalNamespacesIn(annotations: Annotations): string[] | undefined {
  return listIn(annotations[AgentReport.Isolation]);
}

export function formatUnreachable(
  backends: readonly { network: string; address: Address }[],
): string | undefined {
  const all = backends.map(({ network, address }) => `${network} ${formatAddress(address)}`);
  return all.length > 0 ? JSON.stringify(all.sort().slice(0, MAX_UNREACHABLE)) : undefined;
}

export function unreachableIn(annotations: Annotations): { network: string; address: string }[] | undefined {
  return listIn(annotations[AgentReport.Unreachable])?.map((text) => {
    const [network = '', address = ''] = text.split(' ');
    return { network, address };
  });
}

function listIn(text: string | undefined): string[] | undefined {
  return stringsInJson(text)?.map(printable);
}
