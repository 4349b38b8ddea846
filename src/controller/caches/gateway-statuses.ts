import { isDeepStrictEqual } from 'node:util';
import type { GatewayReport } from '../../model/api/gateway-report';
import type { AgentLease } from './agent-leases';
import type { Caches } from './caches';

/** An agent's last word on a gateway pod. Times are on our own clock. */
export interface Sighting extends GatewayReport {
  /** When the agent's Lease runs out, unless it is renewed. */
  readonly silentAtMs: number;
  /** When we saw it become the holder, or 0. A dead node never takes back its word, so the latest counts. */
  readonly holderSinceMs: number;
}

/** What agents report of their gateway pods. */
export class Agents {
  readonly #sightings = new Map<string, readonly Sighting[]>();
  readonly #handlers: ((node: string) => void)[] = [];

  constructor(caches: Caches) {
    caches.agentLeases.onChange((before, after) => this.#note((after ?? before)?.node ?? '', before, after));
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
