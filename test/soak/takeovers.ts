import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessAbsent } from '../../src/linux/optional-files';
import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import type { Cluster } from '../lab/cluster';
import { CLASSES } from './claims';

/** A request that a takeover costs is known to be lost within this time. */
const RECENT_MS = 4000;

export const isTakeover = (line: string): boolean => line.includes('Entering MASTER');

/** Follows the VRRP balancer's elections in its gateways' logs, which go with their pods. */
export class Takeovers {
  /** Each begins with its time. */
  readonly #lines = new Set<string>();
  #lastReadAtMs = Date.now();
  #recentSinceMs = 0;

  constructor(private readonly cluster: Cluster) {}

  /** Also those of a standby that didn't hear a starved holder in time. The first election is none. */
  get count(): number {
    return [...this.#lines].filter(isTakeover).length - 1;
  }

  /** The lines that may explain what was lost between the last two reads. */
  get recent(): string[] {
    return [...this.#lines].filter((line) => Date.parse(line.split(' ')[0]!) > this.#recentSinceMs).sort();
  }

  read(): void {
    this.#recentSinceMs = this.#lastReadAtMs - RECENT_MS;
    this.#lastReadAtMs = Date.now();
    for (const node of this.cluster.nodes) {
      const pods = node.path('/var/log/pods');
      for (const pod of readdirSync(pods)) {
        if (!pod.startsWith(`${GATEWAY_NAMESPACE}_${CLASSES[0]}-1-`)) continue;
        const text = unlessAbsent(() => readFileSync(join(pods, pod, 'gateway/0.log'), 'utf8')) ?? '';
        for (const [, time, message] of text.matchAll(
          /"time":"(.*?)".*"msg":"(\(byway\) [EMBs].*|.* anew)"/g,
        ))
          this.#lines.add(`${time} ${node.name}: ${message}`);
      }
    }
  }
}
