import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessAbsent } from '../../src/linux/optional-files';
import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import type { Cluster } from '../lab/cluster';
import { CLASSES } from './claims';

const RECENT_MS = 4000;

/** Follows the VRRP balancer's elections in its gateways' logs, which go with their pods. */
export class Takeovers {
  /** Each begins with its time. */
  readonly #lines = new Set<string>();

  constructor(private readonly cluster: Cluster) {}

  /** Also those of a standby that didn't hear a starved holder in time. The first election is none. */
  get count(): number {
    return [...this.#lines].filter((line) => line.includes('Entering MASTER')).length - 1;
  }

  get recent(): string[] {
    return [...this.#lines].filter((line) => Date.now() - Date.parse(line.split(' ')[0]!) < RECENT_MS).sort();
  }

  read(): void {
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
