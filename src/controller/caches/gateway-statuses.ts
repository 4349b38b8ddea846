import { isDeepStrictEqual } from 'node:util';
import type { GatewayReport } from '../../model/api/gateway-report';
import type { AgentLease } from './agent-leases';
import type { ControllerCaches } from './caches';

/** An agent's latest report on a gateway pod. Times are on our own clock. */
export interface GatewayStatus extends GatewayReport {
  /** When the agent's Lease runs out, unless it is renewed. */
  readonly silentAtMs: number;
  /** When we saw it become the holder, or 0. A dead node never withdraws its report, so the latest counts. */
  readonly holderSinceMs: number;
}

/** What agents report of their gateway pods. */
export class GatewayStatusCache {
  readonly #statuses = new Map<string, readonly GatewayStatus[]>();
  readonly #handlers: ((node: string) => void)[] = [];

  constructor(caches: ControllerCaches) {
    caches.agentLeases.onChange((before, after) => this.#note((after ?? before)?.node ?? '', before, after));
  }

  /** Only the agent of the pod's own node is believed. */
  statusOf({ uid, node }: { readonly uid: string; readonly node?: string }): GatewayStatus | undefined {
    return this.#statuses.get(node ?? '')?.find((status) => status.uid === uid);
  }

  /** Called when a node's reports change, or its agent is heard again after a silence. */
  onChange(handler: (node: string) => void): void {
    this.#handlers.push(handler);
  }

  #note(node: string, before: AgentLease | undefined, after: AgentLease | undefined): void {
    const nowMs = performance.now();
    const earlier = this.#statuses.get(node) ?? [];
    const statuses = after?.reports.map((report) => {
      const holding = earlier.find(({ uid, holder }) => holder && uid === report.uid);
      const holderSinceMs = holding?.holderSinceMs ?? (before ? nowMs : 0);
      return { ...report, silentAtMs: nowMs + after.durationMs, holderSinceMs };
    });
    if (statuses) this.#statuses.set(node, statuses);
    else this.#statuses.delete(node);
    const wasSilent = earlier.some(({ silentAtMs }) => silentAtMs <= nowMs);
    if (wasSilent || !isDeepStrictEqual(before?.reports, after?.reports))
      for (const handler of this.#handlers) handler(node);
  }
}
