import { runDelegate } from '../../attach/delegate';
import { isByway } from '../../install/cni-file';
import { readCniConfigs } from '../../install/cni-configs';
import type { CachedAdd } from '../../install/libcni-cache';
import type { NodePaths } from '../../install/paths';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { CLEAN_ENVIRONMENT } from '../../linux/search-path';
import { Annotation, POD_ANNOTATIONS, SYSTEM_NAMESPACE } from '../../model/api/names';
import type { ContainerId } from '../../model/container-id';
import { describeError } from '../../model/errors';
import { PRIMARY } from '../../model/net/interface-name';
import type { Problem } from '../../model/problem';
import { matches } from '../../model/selector';
import { withFields } from '../../model/typed-json';
import { readRecords } from '../../state/records';
import type { AgentContext } from '../context';
import type { Installation } from '../installation';
import { isUnattached, type LocalPod } from '../view/local-pod';
import type { NetnsLocator } from './adoption/locate-netns';

/** What the kubelet allows a sandbox's set-up. */
const TIMEOUT_SECONDS = 240;

const ATTACHED_LATE: Problem = {
  reason: 'NetworksAttachedLate',
  cause:
    'The pod started on a new node before Byway was in place there, and got its secondary networks only afterwards',
  cure: 'If its programs look for their interfaces only when they start, delete the pod',
};

/**
 * On a node that joins the cluster, the primary CNI may be ready before Byway. This makes the plugin's ADD that the runtime
 * left out. On older nodes it does nothing, so that installing Byway changes no running pod.
 */
export class LateAttacher {
  readonly #queue: WorkQueue;
  #isNewNode: boolean | undefined;

  constructor(
    private readonly context: AgentContext,
    private readonly installation: Installation,
    private readonly locator: NetnsLocator,
    private readonly paths: NodePaths,
  ) {
    const { pods } = context.caches;
    const backoff = { firstMs: 1000, maxMs: 60_000 };
    this.#queue = new WorkQueue(context, { name: 'late-attachment', concurrency: 4, backoff });
    // A failed ADD is retried at the queue's pace, however often the pod changes.
    pods.onChange((before, after, key) => {
      const hadSandbox = before !== undefined && before.uid === after?.uid && before.addresses.length > 0;
      if (after && isUnattached(after) && !hadSandbox) this.#queue.add(key);
    });
    installation.onAttachesChange(() => {
      for (const [key, pod] of pods.entries()) if (isUnattached(pod)) this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#reconcile(key, running), signal);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { caches, events } = this.context;
    const seen = caches.pods.get(key);
    if (!seen || !isUnattached(seen) || !this.installation.attaches) return;
    if (!(await this.#joinedAfterInstall(signal))) return;
    const place = await this.locator.locate(seen);
    const pod = caches.pods.get(key);
    if (place.kind !== 'found' || pod?.uid !== seen.uid) return;
    // Only what it asked for at its start: an admission rule may check just a pod's creation.
    if (!place.primaryAdd?.networks || !this.#isDue(pod, place.containerId)) return;
    try {
      await this.#add(place.primaryAdd, place.netns.path, signal);
    } catch (error) {
      if (!signal.aborted) await events.warnAgain(Resources.pods, pod, cannotAttach(error), signal);
      throw error;
    }
    this.context.log.info({ pod: keyOf(pod) }, 'attached the networks of a pod that started before Byway');
    await events.warn(Resources.pods, pod, ATTACHED_LATE, signal);
  }

  #isDue(pod: LocalPod, containerId: ContainerId | undefined): boolean {
    if (!containerId || !this.installation.attaches || !isUnattached(pod)) return false;
    const { records } = readRecords(this.context.layout, containerId);
    // An ADD that was cut short may have left a link without rules. The next one undoes its work first.
    return records.length > 0 ? records.every(({ phase }) => phase !== 'ready') : !this.#mayBeFiltered(pod);
  }

  /** Its programs would be unfiltered from when a link comes up until the rules are loaded. */
  #mayBeFiltered({ namespace, labels }: LocalPod): boolean {
    const { policies = [], targets = [] } = this.context.policies.policiesIn(namespace) ?? {};
    return (
      policies.some(({ podSelector }) => matches(podSelector, labels)) ||
      targets.some(({ visibility, selector = [] }) => visibility !== undefined && matches(selector, labels))
    );
  }

  async #joinedAfterInstall(signal: AbortSignal): Promise<boolean> {
    const { client, nodeName } = this.context;
    if (this.#isNewNode !== undefined) return this.#isNewNode;
    const [joined, installed] = await Promise.all([
      client.get(Resources.nodes, { name: nodeName }, signal),
      client.get(Resources.namespaces, { name: SYSTEM_NAMESPACE }, signal),
    ]).then((objects) => objects.map((object) => object?.metadata.creationTimestamp));
    return (this.#isNewNode = joined !== undefined && installed !== undefined && joined > installed);
  }

  /** The runtime's DEL reaches the plugin, or else garbage collection finds its record. */
  async #add(
    { containerId, args, networks, result }: CachedAdd,
    netnsPath: string,
    signal: AbortSignal,
  ): Promise<void> {
    const [active] = readCniConfigs(this.paths).files;
    const entry = active?.plugins.find(isByway);
    if (!active || !entry) throw new Error("the node's conflist no longer has Byway's entry");
    const { name, cniVersion } = active.config;
    const variables = {
      CNI_COMMAND: 'ADD',
      CNI_CONTAINERID: containerId,
      CNI_NETNS: netnsPath,
      CNI_IFNAME: PRIMARY,
      CNI_ARGS: [...args].map((pair) => pair.join('=')).join(';'),
    };
    const runtimeConfig = { [POD_ANNOTATIONS]: { [Annotation.Networks]: networks } };
    await runDelegate(withFields(entry, { name, cniVersion, runtimeConfig, prevResult: result }), variables, {
      host: { env: CLEAN_ENVIRONMENT, root: this.context.hostRoot, signal },
      cniPath: this.paths.cniBinDir,
      timeoutSeconds: TIMEOUT_SECONDS,
    });
  }
}

function cannotAttach(error: unknown): Problem {
  return {
    reason: 'NetworksNotAttached',
    cause: `The pod started on a new node before Byway was in place there, and its networks can't be attached: ${describeError(error)}`,
    cure: 'Correct that and the agent tries again, or delete the pod',
    dedupKey: 'late',
  };
}
