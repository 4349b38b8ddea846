import { pause } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { describeError } from '../../model/errors';
import { parseAddresses } from '../../model/net/address';
import { balancerOfGateway, mayAttach } from '../../model/npwg/attachment-access';
import { type AttachmentName, isAttachmentName, splitAttachmentName } from '../../model/npwg/attachment-name';
import { parseNetworksAnnotation } from '../../model/npwg/networks-annotation';
import type { PodReference } from '../../model/sandbox-record';
import { objectsInJson, stringsIn } from '../../model/typed-json';
import type { AgentContext } from '../context';
import { isSamePod, type LocalPod, readPod } from '../view/local-pod';
import {
  ANSWER_TIMEOUT_MS,
  type PrepareReply,
  type PrepareRequest,
  type ProgramRequest,
  STATUS_TIMEOUT_MS,
} from './protocol';

/** What the plugin's own deadline leaves for the answer to reach it. */
const MARGIN_MS = 1000;
/** An attachment that is applied along with its pods may come a moment after them. */
const FETCH_MS = ANSWER_TIMEOUT_MS - MARGIN_MS;
const REFETCH_MS = 200;
const REFETCHES = FETCH_MS / REFETCH_MS / 2;
/** Short, as the cached copy serves if the API server is slow. */
const REREAD_MS = 1000;
const STATUS_POLL_MS = 10;

/** For `awaitStatus`, from when the request arrives. */
export function statusDeadline(): AbortSignal {
  return AbortSignal.timeout(STATUS_TIMEOUT_MS - MARGIN_MS);
}

/** Asks the API server what a call of the plugin can't leave to the caches. */
export class PluginLookups {
  constructor(private readonly context: AgentContext) {}

  /** Brings the caches up to date for one ADD. `attachments` are those that the pod wants. */
  async prepare(request: PrepareRequest): Promise<PrepareReply & { attachments: AttachmentName[] }> {
    const { pod, attaches, globalNamespaces } = request;
    const { caches } = this.context;
    const orUnknown = (error: unknown): undefined => this.#warn(error);
    const deadline = AbortSignal.timeout(FETCH_MS);
    const networks =
      pod && !request.attachments ? await this.#networksOf(pod, deadline).catch(orUnknown) : undefined;
    const user = { namespace: pod?.namespace ?? 'default', name: pod?.name };
    const attachments = (request.attachments ?? attachmentsIn(networks, user.namespace)).filter(
      isAttachmentName,
    );

    const isMissing = async (name: AttachmentName): Promise<boolean> => {
      if (!caches.attachments.get(name)) return this.#staysAbsent(name, deadline);
      // The watch may lag behind a change to the annotation that lets the pod in.
      const isOpen = globalNamespaces === undefined || mayAttach(user, name, {}, globalNamespaces);
      return !isOpen && !(await this.#fetch(name, AbortSignal.timeout(REREAD_MS)));
    };
    const balancer = attaches ? balancerOfGateway(user) : undefined;
    const [missing] = await Promise.all([
      Promise.all(attachments.map((name) => isMissing(name).catch(orUnknown))),
      balancer && this.#fetchBalancer(balancer, deadline).catch(orUnknown),
      pod && this.#fetchLabels(pod, deadline).catch(orUnknown),
    ]);
    const needsStatus = attaches && pod && attachments.some((name) => this.#mayUseWhereabouts(name));
    const statusProblem = needsStatus ? await this.awaitStatus({ pod, addresses: [] }, deadline) : undefined;
    return {
      attachments,
      missing: attachments.filter((_, index) => missing[index]),
      networks,
      statusProblem,
    };
  }

  /** Waits until the pod's `network-status` shows these addresses, or says why it doesn't. With none: reads the pod. */
  async awaitStatus(
    { pod: reference, addresses }: NonNullable<ProgramRequest['status']>,
    deadline: AbortSignal,
  ): Promise<string | undefined> {
    const isDone = (pod: LocalPod | undefined): boolean =>
      pod !== undefined && isSamePod(reference, pod) && showsAll(pod, addresses);
    try {
      const pod = await this.#fetchPod(reference, deadline);
      // There is nothing to write to, as for a static pod whose mirror is yet to come.
      if (!pod || !isSamePod(reference, pod) || isDone(pod)) return undefined;
      while (!isDone(this.context.caches.pods.get(keyOf(reference)))) {
        if (deadline.aborted) return "hasn't got it onto the pod in time";
        await pause(STATUS_POLL_MS, deadline);
      }
      return undefined;
    } catch (error) {
      this.#warn(error);
      return "can't reach the API server";
    }
  }

  #warn(error: unknown): undefined {
    this.context.log.warn({ error: describeError(error) }, "can't fetch for the plugin");
  }

  /** An empty config stands for a file on the node, which only the plugin reads. */
  #mayUseWhereabouts(name: AttachmentName): boolean {
    const config = this.context.caches.attachments.get(name)?.config.trim();
    return config === '' || config?.includes('whereabouts') === true;
  }

  async #staysAbsent(name: AttachmentName, deadline: AbortSignal): Promise<boolean> {
    if (await this.#fetch(name, deadline)) return false;
    for (let attempts = REFETCHES; attempts > 0 && !deadline.aborted; attempts--) {
      await pause(REFETCH_MS, deadline);
      // The first answer stands if a slow API server leaves no time for another.
      if (await this.#fetch(name, deadline).catch(() => false)) return false;
    }
    return !this.context.caches.attachments.get(name);
  }

  /** Resolves to whether it exists. */
  async #fetch(name: AttachmentName, deadline: AbortSignal): Promise<boolean> {
    const { client, caches } = this.context;
    const object = await client.get(Resources.attachments, splitAttachmentName(name), deadline);
    if (object) caches.attachments.wrote(object);
    return object !== undefined;
  }

  /** A new balancer's first pod may come before the watch brings the balancer's network. */
  async #fetchBalancer(name: string, deadline: AbortSignal): Promise<void> {
    const { client, caches } = this.context;
    if (caches.balancers.get(name)) return;
    const object = await client.get(Resources.balancers, { name }, deadline);
    if (object) caches.balancers.wrote(object);
  }

  /** The kubelet's watch may be ahead of ours. */
  async #fetchLabels(pod: PodReference, deadline: AbortSignal): Promise<void> {
    const { client, caches, policies } = this.context;
    if (!policies.policiesIn(pod.namespace) || policies.labelsOf(pod)) return;
    const object = await client.get(Resources.pods, pod, deadline);
    // The watch would never bring the end of another node's.
    if (object?.spec?.nodeName === this.context.nodeName) caches.pods.wrote(object);
  }

  async #networksOf(reference: PodReference, deadline: AbortSignal): Promise<string | undefined> {
    let pod = this.context.caches.pods.get(keyOf(reference));
    if (!pod || !isSamePod(reference, pod)) pod = await this.#fetchPod(reference, deadline);
    return pod && isSamePod(reference, pod) ? (pod.networks ?? '') : undefined;
  }

  async #fetchPod(reference: PodReference, deadline: AbortSignal): Promise<LocalPod | undefined> {
    const object = await this.context.client.get(Resources.pods, reference, deadline);
    return object && readPod(object);
  }
}

function showsAll({ networkStatus }: LocalPod, addresses: readonly string[]): boolean {
  const shown = parseAddresses(objectsInJson(networkStatus).flatMap(({ ips }) => stringsIn(ips)));
  return parseAddresses(addresses).every((address) => shown.includes(address));
}

function attachmentsIn(annotation: string | undefined, namespace: string): AttachmentName[] {
  try {
    return [...new Set(parseNetworksAnnotation(annotation, namespace).map(({ attachment }) => attachment))];
  } catch {
    return []; // The plugin says what is wrong with it.
  }
}
