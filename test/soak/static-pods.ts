import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { HOST_LOCAL, pod } from '../lab/manifests';
import type { ClusterNode } from '../lab/node';
import type { Pod } from '../lab/pod';
import { ask } from '../lab/traffic';
import { type Stage, WITH_CPU } from './stage';

/** Starts two pods, with and without a network. Static pods and host-local need no API server or agent. */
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
      withStaticPod(stage, node, HOST_LOCAL, async (attached) => {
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
  const object = pod(`static-${randomUUID().slice(0, 8)}`, { networks, container: WITH_CPU });
  const added = tenant.addStaticPod(node, object);
  try {
    await use(await added.started());
  } finally {
    added.remove();
  }
}
