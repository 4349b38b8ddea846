import { isApiError } from '../../kube/api-error';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { addressConditionPatch, formatAddressCondition } from '../../model/api/address-condition';
import { Annotation } from '../../model/api/names';
import { formatPodReport, type PodReport } from '../../model/api/pod-report';
import { describeError } from '../../model/errors';
import type { Address } from '../../model/net/address';
import type { Problem } from '../../model/problem';
import { primaryAddressesOf } from '../../proxy/links/identity';
import type { AgentContext } from '../context';
import type { LeaseWriter } from '../lease';
import { linkAddressesOf } from '../policy/link-addresses';
import type { LocalPod } from '../view/local-pod';
import { withNewlyDead } from './links/report';
import { TokenBucket } from './links/token-bucket';
import type { LinkWatcher } from './links/watcher';
import type { Sandbox } from './sandbox';
import type { SandboxManager } from './sandbox-manager';

/** However often a pod changes, its report is written this often, after a burst. A link's death never waits. */
const WRITE_PERIOD_MS = 5000;
const WRITE_BURST = 20;
const REFUSED_RETRY_MS = 10_000;
const MAX_PROBLEM_LENGTH = 512;
/** How RBAC and Byway's own admission policy refuse. Any other refusal may be the doing of the pod's owner. */
const LACKS_RIGHT = /cannot patch resource "pods\/status"|ValidatingAdmissionPolicy 'byway-agent-pods'/;

interface Written {
  readonly writes: TokenBucket;
  report?: PodReport;
}

/**
 * Writes `network-status` for the pods whose networks Byway attached, and the agent's report for every pod with
 * secondary links, along with the condition that lists their addresses. Restores each if it is edited.
 */
export class PodAnnotations {
  readonly #queue: WorkQueue;
  /** By the pod's UID. */
  readonly #written = new Map<string, Written>();
  /** When the API server refused a pod's last report, by the pod's UID. */
  readonly #refusedAtMs = new Map<string, number>();
  /** The UIDs of those that it refused for a problem with the installation. */
  readonly #forbidden = new Set<string>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly watcher: LinkWatcher,
    private readonly leaseWriter: LeaseWriter,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'network-status',
      // Every pod of the node loses its link at once.
      concurrency: 16,
      backoff: { firstMs: 50, maxMs: 5000 },
    });
    const mark = ({ records }: Sandbox): void =>
      records.forEach(({ pod }) => pod && this.#queue.add(keyOf(pod)));
    sandboxManager.onChange(mark);
    watcher.onRead(mark);
    context.caches.pods.onChange((before, after, key) => {
      if (before && before.uid !== after?.uid) {
        this.#written.delete(before.uid);
        this.#clearRefusal(before);
      }
      const fields = ['uid', 'networkStatus', 'report', 'addressCondition'] as const;
      const hasMoved = before?.addresses.join() !== after?.addresses.join();
      if (after && (hasMoved || fields.some((field) => before?.[field] !== after[field])))
        this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#write(key, running), signal);
  }

  async #write(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    const sandbox = pod && this.sandboxManager.sandboxOf(pod);
    if (pod === undefined || sandbox === undefined) return;
    const written = this.#written.get(pod.uid) ?? { writes: new TokenBucket(WRITE_BURST, WRITE_PERIOD_MS) };
    this.#written.set(pod.uid, written);

    const status = this.#statusDue(pod);
    const condition = this.#conditionDue(pod, sandbox);
    const report = this.#reportDue(pod, sandbox, written, condition !== undefined);
    let refusal: Problem | undefined;
    if (report) {
      try {
        await this.#patch(
          pod,
          { ...status, [Annotation.PodStatus]: formatPodReport(pod.uid, report) },
          signal,
          condition,
        );
        if (written.writes.waitMs === 0) written.writes.take();
        written.report = report;
        this.#clearRefusal(pod);
        return;
      } catch (error) {
        // An admission policy from before the report refuses the whole patch.
        if (!isApiError(error, 400, 403, 422)) throw error;
        const why = describeError(error);
        const isForbidden = isApiError(error, 403, 422) && LACKS_RIGHT.test(why);
        this.#noteRefusal(pod, isForbidden ? why : undefined);
        if (!isForbidden) refusal = reportRefused(why);
        this.#queue.addAfter(key, REFUSED_RETRY_MS);
      }
    }
    await Promise.all([
      status && this.#patch(pod, status, signal),
      refusal && this.context.events.warn(Resources.pods, pod, refusal, signal),
    ]);
  }

  /** `why` is given only if the fault is the node's. */
  #noteRefusal(pod: LocalPod, why: string | undefined): void {
    if (this.context.caches.pods.get(keyOf(pod))?.uid !== pod.uid) return;
    if (why === undefined) this.#clearRefusal(pod);
    else if (this.#forbidden.size === 0) {
      const problem = `it may not write ${Annotation.PodStatus}, so backends with a dead link stay in their Services (apply this release's manifest): ${why}`;
      this.context.log.warn({ pod: keyOf(pod) }, problem);
      this.leaseWriter.setProblem('pod-status', problem);
    }
    if (why !== undefined) this.#forbidden.add(pod.uid);
    this.#refusedAtMs.set(pod.uid, performance.now());
  }

  #clearRefusal({ uid }: LocalPod): void {
    this.#refusedAtMs.delete(uid);
    if (this.#forbidden.delete(uid) && this.#forbidden.size === 0)
      this.leaseWriter.setProblem('pod-status', undefined);
  }

  #statusDue(pod: LocalPod): Record<string, string> | undefined {
    const newest = this.sandboxManager
      .recordsOf(pod)
      .findLast(({ phase, networkStatus }) => phase === 'ready' && networkStatus);
    const text = newest && JSON.stringify(newest.networkStatus, undefined, 2);
    return text === undefined || text === pod.networkStatus
      ? undefined
      : { [Annotation.NetworkStatus]: text };
  }

  /** It is written along with the report. */
  #conditionDue(pod: LocalPod, sandbox: Sandbox): string | undefined {
    const kernel = this.watcher.kernelOf(sandbox);
    const links = kernel && linkAddressesOf(sandbox.records, kernel);
    if (!links || (links.length === 0 && pod.addressCondition === undefined)) return undefined;
    const message = formatAddressCondition(this.#podIPOf(pod, sandbox), links);
    return message === pod.addressCondition ? undefined : message;
  }

  #reportDue(pod: LocalPod, sandbox: Sandbox, written: Written, isForced: boolean): PodReport | undefined {
    const report = this.#reportOf(pod, sandbox);
    if (report === undefined || (report.links.length === 0 && pod.report === undefined)) return undefined;
    if (!isForced && formatPodReport(pod.uid, report) === pod.report) {
      written.report = report;
      this.#clearRefusal(pod);
      return undefined;
    }
    const refusedMs = (this.#refusedAtMs.get(pod.uid) ?? -Infinity) + REFUSED_RETRY_MS - performance.now();
    const waitMs = Math.max(refusedMs, written.writes.waitMs);
    if (waitMs <= 0) return report;
    this.#queue.addAfter(keyOf(pod), waitMs);
    if (refusedMs > 0 || written.report === undefined) return undefined;
    const urgent = withNewlyDead(written.report, report);
    return formatPodReport(pod.uid, urgent) === formatPodReport(pod.uid, written.report) ? undefined : urgent;
  }

  #reportOf(pod: LocalPod, sandbox: Sandbox): PodReport | undefined {
    const links = this.watcher.linksOf(sandbox);
    // What an earlier agent wrote stands until this one knows as much.
    const isKnown = sandbox.records.every((record) => record.phase !== 'ready' || record.links !== undefined);
    if (links === undefined || !isKnown || sandbox.status === undefined) return undefined;
    const attached = sandbox.records.some(
      ({ origin, delegatesLost }) => origin === 'attached' || delegatesLost,
    );
    return {
      podIP: this.#podIPOf(pod, sandbox),
      links,
      problem: sandbox.status.problem?.slice(0, MAX_PROBLEM_LENGTH),
      policyProblem: sandbox.unenforced[0]?.problem.cause,
      attached: attached || undefined,
    };
  }

  /** The kernel knows it before the kubelet has said, which saves a second write. */
  #podIPOf({ addresses }: LocalPod, sandbox: Sandbox): Address | undefined {
    const kernel = this.watcher.kernelOf(sandbox);
    const [own] = (kernel && primaryAddressesOf(kernel)) ?? [];
    return own !== undefined && addresses.includes(own) ? own : (addresses[0] ?? own);
  }

  async #patch(
    { namespace, name, uid }: LocalPod,
    annotations: Record<string, string>,
    signal: AbortSignal,
    message?: string,
  ): Promise<void> {
    const target = { namespace, name, subresource: 'status' } as const;
    const status = message && addressConditionPatch(message);
    const patch = { metadata: { uid, annotations }, status };
    try {
      await this.context.client.patch(
        Resources.pods,
        target,
        patch,
        signal,
        status ? 'strategic-merge' : 'merge',
      );
    } catch (error) {
      if (!isApiError(error, 'NotFound')) throw error;
    }
  }
}

function reportRefused(why: string): Problem {
  return {
    reason: 'ReportRefused',
    cause: `The node's agent can't write ${Annotation.PodStatus}, so the pod's Services don't follow the state of its links: ${why}`,
    cure: "Make room in the pod's annotations, or have the admission rule that refuses it allow this one",
    dedupKey: 'report',
  };
}
