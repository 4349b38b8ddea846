/** Each check demands one thing for each live pod or object, so it finds both what leaked and what was lost. */
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { Label, MANAGER } from '../../src/model/api/names';
import type { Json } from '../lab/api';
import type { ClusterNode } from '../lab/node';
import { layoutOf, type LivePod } from './rules';
import { list, type Stage } from './stage';

export function assertSame(what: string, actual: readonly unknown[], expected: readonly unknown[]): void {
  const [found, wanted] = [actual, expected].map((items) => items.map(String).sort().join(' '));
  assert.equal(found, wanted, `${what} are [${found}] instead of [${wanted}]`);
}

const namesIn = (directory: string): string[] => (existsSync(directory) ? readdirSync(directory) : []);

export async function checkNode(node: ClusterNode, everyPod: LivePod[]): Promise<void> {
  const pods = everyPod.filter(({ object }) => object.spec.nodeName === node.name);
  const attached = pods.filter(({ addresses }) => addresses.length > 0);
  const [records, layout] = [node.records(), layoutOf(node)];
  const containers = records.map(({ containerId }) => containerId);
  assertSame(
    `${node.name}'s records`,
    records.map(({ pod, phase }) => `${pod?.name}/${pod?.uid}/${phase}`),
    attached.map(({ object: { metadata } }) => `${metadata.name}/${metadata.uid}/ready`),
  );
  assertSame(`${node.name}'s record directories`, namesIn(layout.records), containers);
  assertSame(`${node.name}'s locks`, namesIn(layout.locks), containers);
  assertSame(`${node.name}'s damaged records`, namesIn(layout.damaged), []);

  // A namespace that only a descriptor keeps has no name, but still has its number. One is the site's.
  const [numbered, filter] = await Promise.all([
    node.run(['ip', '-json', 'netns', 'list-id']),
    node.run(['bridge', '-json', 'fdb', 'show', 'dev', 'data0']),
  ]);
  assertSame(
    `the counts of ${node.name}'s named namespaces`,
    [namesIn(node.path('/run/netns')).length],
    [pods.length],
  );
  assertSame(`the counts of ${node.name}'s namespaces`, [JSON.parse(numbered).length - 1], [pods.length]);
  // Each macvlan link, in whichever namespace, has its address in the parent's filter.
  const links = JSON.parse(filter).filter(({ mac }: Json) => parseInt(mac.slice(0, 2), 16) % 2 === 0);
  assertSame(`the counts of ${node.name}'s macvlan links`, [links.length], [attached.length]);
}

export async function checkSlices(stage: Stage, services: Json[]): Promise<void> {
  const slices = await list(
    stage,
    `/apis/discovery.k8s.io/v1/endpointslices?labelSelector=${Label.SliceManagedBy}=${MANAGER}`,
  );
  const owners = new Set(services.map(({ metadata }) => metadata.uid));
  const orphans = slices.filter(({ metadata }) => !owners.has(metadata.ownerReferences[0].uid));
  assertSame(
    'the slices without a Service',
    orphans.map(({ metadata }) => metadata.name),
    [],
  );
}
