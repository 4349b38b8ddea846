/** Which pods depend on Byway, as far as the API shows. Each node's uninstaller has the last word. Pure. */
import { keyOf } from '../../kube/objects';
import { AgentReport } from '../../model/api/agent-lease';
import { matches } from '../../model/selector';
import { readServiceIntent } from '../../model/service/intent';
import type { UninstallFacts, UninstallNode, UserPod } from './gather';
import { hasFinished, isUninstaller } from './uninstallers';

export interface Dependent {
  readonly pod: UserPod;
  /**
   * `attached`: Byway gives it its networks. `addressed`: Multus does, with Byway's IPAM. `served`: Multus does, and
   * they have Services. `isolated`: Multus does, and a policy selects it. `called`: its DEL runs the binary.
   */
  readonly kind: 'attached' | 'addressed' | 'served' | 'isolated' | 'called';
  readonly why: string;
}

type Dependence = Omit<Dependent, 'pod'>;

export function dependentsIn(facts: UninstallFacts): Dependent[] {
  const { nodes, networks, services, pods, policies, daemonSet } = facts;
  const serviceOn = new Map(
    services.flatMap((service) => {
      const intent = readServiceIntent(service);
      return intent.served ? [[networks.keyOf(intent.attachment), keyOf(service.metadata)]] : [];
    }),
  );
  const isInstalled = daemonSet !== undefined && !isUninstaller(daemonSet.spec?.template.spec);
  const attachesSomewhere = [...nodes.values()].some(attaches);

  function ofStarting({ requested }: UserPod, node: UninstallNode | undefined): Dependence | undefined {
    const willAttach = isInstalled && requested.length > 0 && (node ? attaches(node) : attachesSomewhere);
    return willAttach ? { kind: 'attached', why: 'it waits for Byway to attach its networks' } : undefined;
  }

  function ofRunning(
    pod: UserPod,
    startedAtMs: number,
    node: UninstallNode | undefined,
  ): Dependence | undefined {
    if (isPastUninstall(startedAtMs, node)) return undefined;
    if (pod.report?.attached || (node && attaches(node) && attachmentsOf(pod).length > 0))
      return { kind: 'attached', why: 'Byway attached its networks' };
    if (pod.hasAddress) return { kind: 'addressed', why: "it has an address from Byway's IPAM" };
    if (node && callsPluginAtDel(startedAtMs, node))
      return { kind: 'called', why: "its deletion calls Byway's plugin" };
    return pod.report || node?.agent ? byRules(pod) : undefined;
  }

  function byRules(pod: UserPod): Dependence | undefined {
    const joined = attachmentsOf(pod).map((attachment) => networks.keyOf(attachment));
    const policy = policies
      ?.get(pod.namespace)
      ?.find(
        ({ attachments, podSelector }) =>
          attachments.some((each) => joined.includes(networks.keyOf(each))) &&
          matches(podSelector, pod.labels),
      );
    if (policy) return { kind: 'isolated', why: `the MultiNetworkPolicy ${keyOf(policy)} isolates it` };
    const [service] = joined.flatMap((network) => serviceOn.get(network) ?? []);
    return service === undefined
      ? undefined
      : { kind: 'served', why: `its network has the Service ${service}` };
  }

  return pods.flatMap((pod) => {
    const node = nodes.get(pod.nodeName ?? '');
    const found =
      pod.startedAtMs === undefined ? ofStarting(pod, node) : ofRunning(pod, pod.startedAtMs, node);
    return found ? { pod, ...found } : [];
  });
}

function attachmentsOf({ interfaces, report }: UserPod): UserPod['requested'] {
  const secondary = interfaces.filter(({ isDefault }) => !isDefault);
  return [...secondary, ...(report?.links ?? [])].flatMap(({ attachment }) => attachment ?? []);
}

function attaches({ agent }: UninstallNode): boolean {
  return agent?.reports[AgentReport.Placement] === 'conflist' && !(AgentReport.Multus in agent.reports);
}

/** Whether its node is done, or it started without Byway. An agent's last reports outlast it. */
function isPastUninstall(startedAtMs: number, node: UninstallNode | undefined): boolean {
  const pod = node?.pod;
  if (pod === undefined || !isUninstaller(pod.spec)) return false;
  return hasFinished(pod) || startedAtMs > Date.parse(pod.metadata.creationTimestamp ?? '');
}

/** CRI-O and Multus run the conflist of a pod's ADD at its DEL, whether or not it has secondary networks. */
function callsPluginAtDel(startedAtMs: number, { agent, runtime }: UninstallNode): boolean {
  const placement = agent?.reports[AgentReport.Placement] ?? 'none';
  const isCached = placement === 'auxiliary' || (placement !== 'none' && runtime.startsWith('cri-o:'));
  return isCached && agent !== undefined && startedAtMs >= agent.sinceMs;
}
