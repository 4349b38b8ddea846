import assert from 'node:assert/strict';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../support/eventually';
import type { Json } from './api';
import { BACKEND_PORT } from './manifests';
import type { ClusterNode } from './node';
import { STATIC_POD_DIR } from './node-config';
import { Pod } from './pod';
import { ask } from './traffic';

/** A pod that a kubelet starts from a file, and so without the API server. `object` must have a UID. */
export class StaticPod {
  constructor(
    readonly node: ClusterNode,
    readonly object: Json,
  ) {}

  add(): this {
    // The kubelet passes over a name that starts with a dot.
    writeFileSync(this.#file('.'), JSON.stringify(this.object));
    renameSync(this.#file('.'), this.#file());
    return this;
  }

  /** Waits until it answers on the primary network. */
  started(): Promise<Pod> {
    const answering = async (): Promise<Pod> => {
      const pod = new Pod(this.node, this.object);
      const { failures } = await ask(this.node, { address: await pod.address('eth0'), port: BACKEND_PORT });
      assert.deepEqual(failures, []);
      return pod;
    };
    return eventually(answering, { intervalMs: 250, timeoutMs: 45_000 });
  }

  remove(): void {
    rmSync(this.#file());
  }

  #file(prefix = ''): string {
    return this.node.path(join(STATIC_POD_DIR, prefix + this.object.metadata.uid));
  }
}
