import { isDeepStrictEqual } from 'node:util';
import type { Daemon } from '../../kube/daemon';
import { InformerGroup } from '../../kube/informer-group';
import { keyOf, type Pod } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { agentLeaseName } from '../../model/api/agent-lease';
import { keyProblems } from '../../model/api/metadata-keys';
import { SYSTEM_NAMESPACE, ZONE_LABEL } from '../../model/api/names';
import { closedAddressesIn } from '../../model/api/peer-slice';
import { Networks } from '../../model/api/pod-network';
import { readPolicy } from '../../model/policy/read-policy';
import type { Problem } from '../../model/problem';
import type { InvolvedObject } from '../warning-events';
import { trimAllocation } from './address-allocations';
import { type AgentLease, trimAgentLease } from './agent-leases';
import { trimAttachment } from '../../diagnosis/objects/attachment';
import { nodeAddressesOf } from '../../diagnosis/objects/node';
import { trimPodNetwork } from './pod-networks';
import { trimScheduledPod } from './scheduled-pods';
import { podKeyProblems, trimPod, UNFINISHED_PODS } from '../../diagnosis/objects/pod';
import { trimPeerPod } from '../../diagnosis/objects/peer-pod';
import { trimPodAddress } from '../../diagnosis/objects/pod-address';
import { trimService } from '../../diagnosis/objects/service';
import { trimSlice } from '../../diagnosis/objects/slice';

/** The informers and indexes that the controller's reconcilers share. A standby runs them too. */
export class ControllerCaches extends InformerGroup {
  readonly services;
  readonly pods;
  readonly scheduledPods;
  readonly peerPods;
  readonly podsWithKeyProblems;
  readonly policies;
  readonly peerSlices;
  readonly slices;
  readonly nodes;
  readonly namespaces;
  readonly attachments;
  readonly podNetworks;
  readonly podAddresses;
  readonly allocations;
  readonly agentLeases;
  readonly servicesByNamespace;
  readonly servicesByAttachment;
  readonly podsByAttachment;
  readonly slicesByService;
  readonly policiesByNamespace;
  /** The Services that have a visibility. */
  readonly restrictedByNamespace;
  readonly #allPods;
  readonly #networkHandlers: (() => void)[] = [];
  #networks?: Networks;

  constructor(daemon: Daemon) {
    super(daemon);
    // All Services, since one that lacks the label may be a problem to report.
    this.services = this.watch({ resource: Resources.services, trim: trimService });
    this.#allPods = this.watch({
      resource: Resources.pods,
      fieldSelector: UNFINISHED_PODS,
      trim: (pod) => ({
        started: trimPod(pod),
        scheduled: trimScheduledPod(pod),
        peer: trimPeerPod(pod),
        checked: withKeyProblems(pod),
      }),
    });
    this.pods = this.#allPods.select(({ started }) => started);
    this.scheduledPods = this.#allPods.select(({ scheduled }) => scheduled);
    this.peerPods = this.#allPods.select(({ peer }) => peer);
    this.podsWithKeyProblems = this.#allPods.select(({ checked }) => checked);
    this.policies = this.watch({ resource: Resources.policies, optional: true, trim: readPolicy });
    this.peerSlices = this.watch({
      resource: Resources.peerSlices,
      optional: true,
      trim: ({ metadata: { name, uid }, entries = [] }) => ({
        name,
        uid,
        entries,
        closed: closedAddressesIn(entries),
      }),
    });
    this.slices = this.watch({ resource: Resources.slices, trim: trimSlice });
    this.nodes = this.watch({
      resource: Resources.nodes,
      trim: (node) => ({
        zone: node.metadata.labels?.[ZONE_LABEL] || undefined,
        addresses: nodeAddressesOf(node),
      }),
    });
    this.namespaces = this.watch({
      resource: Resources.namespaces,
      metadataOnly: true,
      trim: ({ metadata }) => ({
        name: metadata.name,
        uid: metadata.uid,
        labels: metadata.labels ?? {},
        keyProblems: keyProblems('Namespace', metadata),
      }),
    });
    this.attachments = this.watch({ resource: Resources.attachments, optional: true, trim: trimAttachment });
    this.podNetworks = this.watch({ resource: Resources.podNetworks, optional: true, trim: trimPodNetwork });
    this.podAddresses = this.watch({
      resource: Resources.podAddresses,
      optional: true,
      trim: trimPodAddress,
    });
    this.allocations = this.watch({
      resource: Resources.ipAddresses,
      optional: true,
      metadataOnly: true,
      trim: trimAllocation,
    });
    this.agentLeases = this.watch({
      resource: Resources.leases,
      namespace: SYSTEM_NAMESPACE,
      trim: trimAgentLease,
    });

    this.servicesByNamespace = this.services.index(({ namespace }) => [namespace]);
    this.servicesByAttachment = this.services.index(({ intent }) =>
      intent.served ? [intent.attachment] : [],
    );
    this.podsByAttachment = this.pods.index((pod) => pod.links.map((link) => link.attachment));
    this.slicesByService = this.slices.index(({ namespace, serviceName: name }) =>
      name ? [keyOf({ namespace, name })] : [],
    );
    this.policiesByNamespace = this.policies.index(({ namespace }) => [namespace]);
    this.restrictedByNamespace = this.services.index(({ namespace, intent }) =>
      intent.served && intent.visibility ? [namespace] : [],
    );

    this.podNetworks.onChange((before, after) => {
      if (!isDeepStrictEqual(before?.network, after?.network)) this.#networksChanged();
    });
    this.namespaces.onChange(() => {
      if (this.podNetworks.size > 0) this.#networksChanged();
    });
  }

  get networks(): Networks {
    return (this.#networks ??= new Networks(
      this.podNetworks.values().map(({ network }) => network),
      (namespace) => this.namespaces.get(namespace)?.labels,
    ));
  }

  /** Those whose attachments some node opens to all pods. Absent: no node isolates namespaces. */
  get globalNamespaces(): string[] | undefined {
    const lists = this.agentLeases.values().filter((lease) => lease.globalNamespaces);
    return lists.length > 0
      ? [...new Set(lists.flatMap((lease) => lease.globalNamespaces ?? []))]
      : undefined;
  }

  /** Called when `globalNamespaces` may have changed. */
  onIsolationChange(handler: () => void): void {
    this.agentLeases.onChange((before, after) => {
      if (!isDeepStrictEqual(before?.globalNamespaces, after?.globalNamespaces)) handler();
    });
  }

  agentLeaseOf(node: string): AgentLease | undefined {
    return this.agentLeases.get(keyOf({ namespace: SYSTEM_NAMESPACE, name: agentLeaseName(node) }));
  }

  /** Resolves once all stores of pods show every pod that exists now. */
  catchUpWithPods(signal: AbortSignal): Promise<void> {
    return this.#allPods.catchUp(signal);
  }

  /** Called when any answer of `networks` may have changed. */
  onNetworksChange(handler: () => void): void {
    this.#networkHandlers.push(handler);
  }

  #networksChanged(): void {
    this.#networks = undefined;
    for (const handler of this.#networkHandlers) handler();
  }
}

function withKeyProblems({ metadata }: Pod): (InvolvedObject & { keyProblems: Problem[] }) | undefined {
  const { namespace, name, uid } = metadata;
  const problems = podKeyProblems(metadata);
  return problems.length > 0 ? { namespace, name, uid, keyProblems: problems } : undefined;
}
