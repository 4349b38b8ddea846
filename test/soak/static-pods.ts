import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BACKEND_PORT, NETWORK, pod } from '../lab/manifests';
import type { ClusterNode } from '../lab/node';
import { STATIC_POD_DIR } from '../lab/node-config';
import { Pod } from '../lab/pod';
import { ask } from '../lab/traffic';
import { eventually } from '../support/eventually';
import { type Stage, WITH_CPU } from './stage';

/** Starts two pods, with and without a network. They are static pods, which need no API server. */
export async function startPodsDuringFault(stage: Stage, node: ClusterNode): Promise<void> {
  const { journal, steady } = stage;
  await Promise.all([
    journal.expect(`a pod without networks starts on ${node.name}`, () =>
      withStaticPod(stage, node, null, async (plain) => {
        assert.deepEqual(await plain.links(), ['lo', 'eth0']);
        assert.equal(await plain.run(['nft', 'list', 'ruleset']), '');
        journal.count('pods without a network started during a fault');
      }),
    ),
    journal.expect(`a pod with a network starts on ${node.name}`, () =>
      withStaticPod(stage, node, NETWORK, async (attached) => {
        for (const vip of steady) assert.deepEqual((await ask(attached, vip)).failures, []);
        journal.count('pods with a network started during a fault');
      }),
    ),
  ]);
}

async function withStaticPod(
  { tenant }: Stage,
  node: ClusterNode,
  networks: string | null,
  use: (pod: Pod) => Promise<void>,
): Promise<void> {
  const uid = randomUUID();
  const object = pod(`static-${uid.slice(0, 8)}`, { networks, container: WITH_CPU });
  Object.assign(object.metadata, { uid, namespace: tenant.namespace });
  // The kubelet passes over a name that starts with a dot.
  const [hidden, file] = [`.${uid}`, uid].map((name) => node.path(join(STATIC_POD_DIR, name))) as [
    string,
    string,
  ];
  writeFileSync(hidden, JSON.stringify(object));
  renameSync(hidden, file);
  try {
    const answering = async (): Promise<Pod> => {
      const started = new Pod(node, object);
      const { failures } = await ask(node, { address: await started.address('eth0'), port: BACKEND_PORT });
      assert.deepEqual(failures, []);
      return started;
    };
    await use(await eventually(answering, { intervalMs: 250, timeoutMs: 45_000 }));
  } finally {
    rmSync(file);
  }
}
