/** Follows the truth from the API's objects, through each node's snapshot, to each pod's kernel. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Netns } from '../../src/linux/netns';
import { Annotation, DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { familyOf, formatAddress } from '../../src/model/net/address';
import type { AttachmentName } from '../../src/model/npwg/attachment-name';
import { desiredState } from '../../src/proxy/desired-state';
import { addDigests } from '../../src/proxy/digest';
import { readTopology } from '../../src/proxy/links/topology';
import { nftables } from '../../src/proxy/nftables/dataplane';
import { readRoutesDigest, routesDigestOf } from '../../src/proxy/routes/apply';
import { unpackEndpoints } from '../../src/proxy/services/service';
import { StateLayout } from '../../src/state/layout';
import { parseHeldSlots } from '../../src/state/lock-file-store';
import { withPolicy } from '../../src/proxy/with-policy';
import { Snapshot } from '../../src/state/snapshot';
import type { Json } from '../lab/api';
import { NETWORK } from '../lab/manifests';
import type { ClusterNode } from '../lab/node';
import type { Stage } from './stage';

/** A running pod, and the addresses that its kernel has on `net1`. */
export interface LivePod {
  object: Json;
  addresses: string[];
}

export function layoutOf(node: ClusterNode): StateLayout {
  return new StateLayout(node.path(DEFAULT_STATE_DIR));
}

/** The backends by "ClusterIP protocol", worked out without Byway's code. */
function expectedBackends(node: ClusterNode, services: Json[], pods: LivePod[]): Record<string, string[]> {
  const served = services.filter(
    ({ metadata }) => metadata.annotations[Annotation.ServiceNetwork] === NETWORK,
  );
  return Object.fromEntries(
    served.flatMap(({ spec }) => {
      const addresses = pods
        .filter(({ object }) => object.metadata.labels?.app === spec.selector.app)
        .filter(({ object }) => spec.internalTrafficPolicy !== 'Local' || object.spec.nodeName === node.name)
        .flatMap((each) => each.addresses);
      return spec.clusterIPs.flatMap((vip: string) =>
        spec.ports.map(({ protocol }: Json) => [
          `${vip} ${protocol}`,
          addresses.filter((address) => address.includes(':') === vip.includes(':')).sort(),
        ]),
      );
    }),
  );
}

export function checkSnapshot({ tenant }: Stage, node: ClusterNode, services: Json[], pods: LivePod[]): void {
  const snapshot = new Snapshot(layoutOf(node));
  const vips = snapshot
    .servicesOn(snapshot.networkOf(`${tenant.namespace}/${NETWORK}` as AttachmentName))
    .filter(({ namespace }) => namespace === tenant.namespace)
    .flatMap((each) => each.vips);
  const actual = vips.flatMap(({ address, ports }) =>
    ports.map(({ protocol, backends }) => [
      `${formatAddress(address)} ${protocol}`,
      unpackEndpoints(backends, familyOf(address))
        .map((backend) => formatAddress(backend.address))
        .sort(),
    ]),
  );
  assert.deepEqual(Object.fromEntries(actual), expectedBackends(node, services, pods));
}

/** Plans each of the tenants' pods afresh from the snapshot, and compares its real rules and routes. */
export async function checkKernels({ tenant, second }: Stage, node: ClusterNode): Promise<void> {
  const snapshot = new Snapshot(layoutOf(node));
  const dataplane = withPolicy(nftables);
  for (const record of node
    .records()
    .filter(({ pod }) => [tenant, second.tenant].some(({ namespace }) => namespace === pod?.namespace))) {
    const netns = Netns.open(node.path(`/run/netns/${basename(record.netns.path)}`));
    assert(netns, `${record.pod?.name} has a record and no namespace`);
    try {
      const sections = desiredState([record], readTopology(netns), snapshot, slotsOf(node, record));
      const services = sections.find(({ name }) => name === 'services')!;
      assert.equal(services.plans.length, 2, `${record.pod?.name} lacks an address family`);
      assert.deepEqual(
        await dataplane.readDigests(
          netns,
          sections.map(({ name }) => name),
        ),
        sections.map((section) => dataplane.digestOf(section)),
        `the rules of ${record.pod?.name} differ from its desired state`,
      );
      assert.equal(
        readRoutesDigest(netns),
        sections.map(routesDigestOf).reduce(addDigests),
        `the routes of ${record.pod?.name} differ from its desired state`,
      );
    } finally {
      await netns.close();
    }
  }
}

/** Only its return paths', which depend on the gateways that it has seen. */
function slotsOf(node: ClusterNode, { containerId }: Json) {
  const [, line] = readFileSync(layoutOf(node).lock(containerId), 'utf8').split('\n');
  return parseHeldSlots(line)?.filter(({ gateway }) => gateway);
}
