import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { FAMILIES, familyOf } from '../../model/net/address';
import { type Problem, quote } from '../../model/problem';
import { kernelLinkOf, stateOf } from '../../proxy/links/identity';
import type { Topology } from '../../proxy/links/topology';
import type { AgentContext } from '../context';
import { isSamePod } from '../view/local-pod';
import type { Sandbox } from './sandbox';
import type { SandboxManager } from './sandbox-manager';

/** Router advertisements and a DHCP client in the pod need a moment. */
const GRACE_MS = 3000;

/** Tells a pod's owner of an interface that can't reach its network's Services. */
export class LinkWarnings {
  readonly #queue: WorkQueue;
  readonly #due = new Map<string, { readonly sandbox: Sandbox; readonly problems: readonly Problem[] }>();

  constructor(
    private readonly context: AgentContext,
    sandboxManager: SandboxManager,
  ) {
    this.#queue = new WorkQueue(context, { name: 'events', concurrency: 1 });
    // Only noted here: a pod's lock is never held while the API server is asked.
    sandboxManager.onAudit((sandbox, _netns, topology) => {
      const problems = this.#problemsOf(sandbox, topology);
      if (problems.length > 0) {
        this.#due.set(sandbox.containerId, { sandbox, problems });
        this.#queue.add(sandbox.containerId);
      }
      return Promise.resolve();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#warn(key, running), signal);
  }

  #problemsOf({ records }: Sandbox, topology: Topology): Problem[] {
    const { serviceCache } = this.context;
    const settled = records.filter(({ createdAt }) => Date.now() - Date.parse(createdAt) > GRACE_MS);
    return settled
      .flatMap((record) => record.links ?? [])
      .flatMap((recorded) => {
        const { attachment, ifname } = recorded;
        const link = kernelLinkOf(recorded, topology);
        const services = serviceCache.servicesOn(serviceCache.networkOf(attachment));
        // A device that the kernel doesn't drive, or a guest's, is no problem. A dead link has its own Event.
        if (link === undefined || stateOf(recorded, topology) !== 'up' || services.length === 0) return [];
        const own = topology.addresses.filter(
          ({ linkIndex, state }) => linkIndex === link.index && state !== 'duplicate',
        );
        const subject = `The interface ${quote(ifname)} on ${attachment}`;
        if (own.length === 0) {
          const cause = `${subject} has no address, so it is not used for that network's Services`;
          return {
            reason: 'InterfaceWithoutAddress',
            cause,
            cure: 'Give the attachment an IPAM plugin, or the pod an address on it',
          };
        }
        return FAMILIES.filter((family) => !own.some(({ address }) => familyOf(address) === family))
          .filter((family) =>
            services.some(({ vips }) => vips.some(({ address }) => familyOf(address) === family)),
          )
          .map((family) => ({
            reason: 'FamilyNotOnInterface',
            cause: `${subject} has no ${family} address, so that network's ${family} ClusterIPs are refused`,
            cure: `Add an ${family} range to the attachment, or take ${family} out of the Services' ipFamilies`,
          }));
      });
  }

  /** One that fails is noted again by the next audit. */
  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const due = this.#due.get(key);
    this.#due.delete(key);
    const reference = due?.sandbox.records[0]?.pod;
    const pod = reference && this.context.caches.pods.get(keyOf(reference));
    if (due === undefined || pod === undefined || !isSamePod(reference, pod)) return;
    for (const problem of due.problems) await this.context.events.warn(Resources.pods, pod, problem, signal);
  }
}
