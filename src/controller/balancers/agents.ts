import { isDeepStrictEqual } from 'node:util';
import type { Lease } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { Store } from '../../kube/store';
import { AGENT_LEASE_PREFIX, AGENT_LEASE_SECONDS, agentLeaseName } from '../../model/agent-lease';
import { parseGatewayReports, type GatewayReport } from '../../model/gateway-report';
import { Annotation, SYSTEM_NAMESPACE } from '../../model/names';
import type { Caches } from '../caches/caches';

interface AgentLease {
  readonly renewTime?: string;
  readonly durationMs: number;
  readonly reports: readonly GatewayReport[];
}

/** An agent's last word on a gateway pod. Times are on our own clock. */
export interface Sighting extends GatewayReport {
  /** When the agent's Lease runs out, unless it is renewed. */
  readonly silentAtMs: number;
  /** When we saw it become the holder, or 0. A dead node never takes back its word, so the latest counts. */
  readonly holderSinceMs: number;
}

/** What agents report of their gateway pods. */
export class Agents {
  readonly #leases: Store<AgentLease>;
  readonly #sightings = new Map<string, readonly Sighting[]>();
  readonly #handlers: ((node: string) => void)[] = [];

  constructor(caches: Caches) {
    this.#leases = caches.watch({ resource: Resources.leases, namespace: SYSTEM_NAMESPACE, trim: trimLease });
    this.#leases.onChange((before, after, key) => {
      this.#note(key.slice(`${SYSTEM_NAMESPACE}/${agentLeaseName('')}`.length), before, after);
    });
  }

  /** Only the agent of the pod's own node is believed. */
  sightingOf({ uid, node }: { readonly uid: string; readonly node?: string }): Sighting | undefined {
    return this.#sightings.get(node ?? '')?.find((sighting) => sighting.uid === uid);
  }

  /** Called when a node's reports change, or its agent is heard again after a silence. */
  onChange(handler: (node: string) => void): void {
    this.#handlers.push(handler);
  }

  #note(node: string, before: AgentLease | undefined, after: AgentLease | undefined): void {
    const nowMs = performance.now();
    const earlier = this.#sightings.get(node) ?? [];
    const sightings = after?.reports.map((report) => {
      const holding = earlier.find(({ uid, holder }) => holder && uid === report.uid);
      const holderSinceMs = holding?.holderSinceMs ?? (before ? nowMs : 0);
      return { ...report, silentAtMs: nowMs + after.durationMs, holderSinceMs };
    });
    if (sightings) this.#sightings.set(node, sightings);
    else this.#sightings.delete(node);
    const wasSilent = earlier.some(({ silentAtMs }) => silentAtMs <= nowMs);
    if (wasSilent || !isDeepStrictEqual(before?.reports, after?.reports))
      for (const handler of this.#handlers) handler(node);
  }
}

function trimLease({ metadata, spec }: Lease): AgentLease | undefined {
  if (!metadata.name.startsWith(AGENT_LEASE_PREFIX)) return undefined;
  return {
    renewTime: spec?.renewTime,
    durationMs: (spec?.leaseDurationSeconds ?? AGENT_LEASE_SECONDS) * 1000,
    reports: parseGatewayReports(metadata.annotations?.[Annotation.Gateways]),
  };
}
