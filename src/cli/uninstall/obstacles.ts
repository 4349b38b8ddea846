/** What stops an uninstall before it changes anything, each with the way on. Pure. */
import { keyOf } from '../../kube/objects';
import { AGENT_LEASE_PREFIX, AgentReport } from '../../model/api/agent-lease';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import { stringsInJson } from '../../model/typed-json';
import { count } from '../output/words';
import { type Dependent, dependentsIn } from './dependents';
import type { UninstallFacts } from './gather';
import type { HelmRelease } from './helm-release';
import { isUninstaller, progressOf } from './uninstallers';

export interface Obstacle {
  readonly heading: string;
  readonly items: readonly string[];
  readonly wayOn: readonly string[];
  /** The uninstallers can wait for it to go. */
  readonly canWait?: true;
}

const WAY_ON: Readonly<Record<Dependent['kind'], string>> = {
  attached: 'Delete the pods that Byway attaches, or take the networks annotation out of their workloads.',
  addressed: "Delete the pods that have addresses from Byway's IPAM, as their deletion calls the plugin.",
  served: "For the pods whose network has Services: delete them, or take Byway's label off those Services.",
  isolated:
    'For the pods that policies isolate: delete them, or delete those policies to leave the pods open.',
  called:
    'A pod whose deletion calls the plugin does so again after a restart, until the uninstall has begun.',
};

const WITHOUT_PROXIES =
  "For the proxies of Ingresses: delete the Ingresses, or turn the chart's value ingress.enabled off.";

export function obstaclesIn(facts: UninstallFacts, release: HelmRelease | undefined): Obstacle[] {
  const nodes = [...facts.nodes];
  const isInstalled = !isUninstaller(facts.daemonSet?.spec?.template.spec);
  const reported = (annotation: string): [node: string, text: string][] =>
    nodes.flatMap(([name, { agent }]) => {
      const text = isInstalled ? agent?.reports[annotation] : undefined;
      return text === undefined ? [] : [[name, text]];
    });
  const hasMultus = nodes.some(([, { agent }]) => agent?.reports[AgentReport.Multus]);
  const obstacles: Obstacle[] = [
    podsInTheWay(facts, isInstalled),
    {
      heading: "These attachments have Byway's entry, and Multus would fail their pods without the plugin",
      items: hasMultus ? facts.attachmentsNamingByway : [],
      wayOn: ['Take {"type": "byway"} out of their spec.config.'],
    },
    {
      heading: "These attachments use Byway's IPAM, and Multus would fail their pods without the plugin",
      items: hasMultus ? facts.attachmentsUsingIpam : [],
      wayOn: [
        'Delete them, or give their "ipam" another "type".',
        "Another plugin doesn't know which addresses Byway gave, so stop their pods first, or give it another range.",
      ],
    },
    {
      heading: "These configs call Byway, and aren't its own to remove",
      items: reported(AgentReport.OthersConfigs).flatMap(([node, text]) =>
        (stringsInJson(text) ?? []).map((path) => `${node}: ${path}`),
      ),
      wayOn: ['Take {"type": "byway"} out of them.'],
      canWait: true,
    },
    {
      heading: "The agents' paths are wrong",
      items: reported(AgentReport.WrongPaths).map(([node, text]) => `${node}: ${text}`),
      wayOn: ['Install again with the right paths.'],
    },
    {
      heading: 'These uninstallers have failed',
      items: facts.daemonSet && !isInstalled ? progressOf(facts.daemonSet, facts.nodes).failures : [],
      wayOn: ['Mend that, or install again with the right paths.'],
    },
    {
      heading: "These nodes are out of reach, so the plugin can't be taken off them",
      items: nodes.filter(([, { reachable, pod }]) => !reachable && pod).map(([name]) => name),
      wayOn: ['Bring them back, or delete their Node objects.'],
      canWait: true,
    },
    {
      heading: "These Services would be deleted with Byway's namespaces",
      items: facts.servicesInOwnNamespaces
        .filter(({ metadata }) => metadata.namespace !== release?.namespace)
        .map(({ metadata }) => keyOf(metadata)),
      wayOn: ['Move them to another namespace, or delete them.'],
    },
    {
      heading: "These attachments would be deleted with Byway's namespaces",
      items: facts.attachmentsInOwnNamespaces.filter((key) => key.split('/')[0] !== release?.namespace),
      wayOn: ['Save those that you still want, and delete them.'],
    },
    {
      heading: 'An agent once ran on these nodes, and the DaemonSet has no pod there to take the plugin off',
      items: nodes
        .filter(([, { agent, pod }]) => facts.daemonSet && isInstalled && agent && !pod)
        .map(([name]) => name),
      wayOn: [
        "Let the agents' node selector and tolerations admit them.",
        `Or run "byway uninstall" on each, and then "kubectl -n ${SYSTEM_NAMESPACE} delete lease ${AGENT_LEASE_PREFIX}NODE".`,
      ],
    },
    {
      heading: `There is no DaemonSet ${SYSTEM_NAMESPACE}/byway-agent to take the plugin off these nodes`,
      items: facts.daemonSet ? [] : nodes.filter(([, { agent }]) => agent).map(([name]) => name),
      wayOn: [
        'Install again, with the same paths.',
        `Or run "byway uninstall" on each, and then "kubectl -n ${SYSTEM_NAMESPACE} delete leases --all".`,
      ],
    },
  ];
  return obstacles.filter(({ items }) => items.length > 0);
}

/** One that is being deleted is only waited for. */
function podsInTheWay(facts: UninstallFacts, isInstalled: boolean): Obstacle {
  const dependents = dependentsIn(facts).filter(({ pod }) => !pod.terminating);
  return {
    heading: `${count(dependents.length, 'pod')} still ${dependents.length === 1 ? 'depends' : 'depend'} on Byway`,
    items: dependents.map(({ pod, why }) => `${pod.key}${pod.owner ? ` (${pod.owner})` : ''}: ${why}`),
    // An uninstaller goes by the Services and policies that its agent last saw, and new pods already start without Byway.
    wayOn: isInstalled
      ? [...new Set(dependents.map(({ pod, kind }) => (pod.isIngressProxy ? WITHOUT_PROXIES : WAY_ON[kind])))]
      : ['Delete or restart them.'],
    canWait: true,
  };
}
