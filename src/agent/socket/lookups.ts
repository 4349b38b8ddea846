import { pause } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { parseAddresses } from '../../model/net/address';
import { type AttachmentName, isAttachmentName, splitAttachmentName } from '../../model/npwg/attachment-name';
import { describeError } from '../../model/errors';
import { objectsInJson, stringsIn } from '../../model/typed-json';
import {
  PREPARE_TIMEOUT_MS,
  type PrepareReply,
  type PrepareRequest,
  statusTimeoutMs,
  type StatusReply,
  type StatusRequest,
} from './client';
import type { PodReference } from '../../model/sandbox-record';
import type { AgentContext } from '../context';
import { isSamePod, type LocalPod, readPod } from '../view/local-pod';

/** What the plugin's own deadline leaves for the answer to reach it. */
const MARGIN_MS = 1000;
/** An attachment that is applied along with its pods may come a moment after them. */
const FETCH_MS = PREPARE_TIMEOUT_MS - MARGIN_MS;
const REFETCH_MS = 200;
/** Short, as the cached copy serves if the API server is slow. */
const REREAD_MS = 1000;
const STATUS_POLL_MS = 10;

/** Asks the API server what a call of the plugin can't leave to the caches. */
export class PluginLookups {
  constructor(private readonly context: AgentContext) {}

  /** Brings the caches up to date for one ADD. */
  async prepare({ attachments, reread = [], balancer, pod }: PrepareRequest): Promise<PrepareReply> {
    const { caches, log } = this.context;
    const orUnknown = (error: unknown): undefined => {
      log.warn({ error: describeError(error) }, "can't fetch for the plugin");
    };
    const deadline = AbortSignal.timeout(FETCH_MS);
    const isMissing = async (name: AttachmentName): Promise<boolean> => {
      if (!caches.attachments.get(name)) return this.#staysAbsent(name, deadline);
      return reread.includes(name) && !(await this.#fetch(name, AbortSignal.timeout(REREAD_MS)));
    };
    const names = attachments.filter(isAttachmentName);
    const [networks, missing] = await Promise.all([
      pod && this.#networksOf(pod, deadline).catch(orUnknown),
      Promise.all(names.map((name) => isMissing(name).catch(orUnknown))),
      balancer && this.#fetchBalancer(balancer, deadline).catch(orUnknown),
    ]);
    return { missing: names.filter((_, index) => missing[index]), networks };
  }

  async awaitStatus(request: StatusRequest): Promise<StatusReply> {
    const { pod: reference, addresses } = request;
    if (reference === undefined) return {};
    const deadline = AbortSignal.timeout(statusTimeoutMs(request) - MARGIN_MS);
    const isDone = (pod: LocalPod | undefined): boolean =>
      pod !== undefined && isSamePod(reference, pod) && showsAll(pod, addresses);
    try {
      const pod = await this.#fetchPod(reference, deadline);
      // There is nothing to write to, as for a static pod whose mirror is yet to come.
      if (!pod || !isSamePod(reference, pod) || isDone(pod)) return {};
      while (!isDone(this.context.caches.pods.get(keyOf(reference)))) {
        if (deadline.aborted) return { problem: "hasn't got it onto the pod in time" };
        await pause(STATUS_POLL_MS, deadline);
      }
      return {};
    } catch (error) {
      this.context.log.warn({ error: describeError(error) }, "can't fetch for the plugin");
      return { problem: "can't reach the API server" };
    }
  }

  async #staysAbsent(name: AttachmentName, deadline: AbortSignal): Promise<boolean> {
    for (let attempts = FETCH_MS / REFETCH_MS / 2; attempts > 0; attempts--) {
      if (await this.#fetch(name, deadline)) return false;
      await pause(REFETCH_MS, deadline);
      if (deadline.aborted) break;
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
