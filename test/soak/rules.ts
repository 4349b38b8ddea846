/** Follows the truth from the API's objects, through each node's snapshot, to each pod's kernel. */
import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { Netns } from '../../src/linux/netns';
import { familyOf, formatAddress } from '../../src/model/net/address';
import { Annotation, DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { readTopology } from '../../src/proxy/links/uplink';
import { nftables } from '../../src/proxy/nftables/dataplane';
import { readRoutesDigest, routesDigestOf } from '../../src/proxy/routes/apply';
import { unpackEndpoints } from '../../src/proxy/services/service';
import { interfacesOf, planSandbox, wiringOf } from '../../src/proxy/desired-state';
import { StateLayout } from '../../src/state/layout';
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
  const vips = new Snapshot(layoutOf(node))
    .servicesOn(`${tenant.namespace}/${NETWORK}`)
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

/** Plans each of the tenant's pods afresh from the snapshot, and compares its real rules and routes. */
export async function checkKernels({ tenant }: Stage, node: ClusterNode): Promise<void> {
  const snapshot = new Snapshot(layoutOf(node));
  for (const record of node.records().filter(({ pod }) => pod?.namespace === tenant.namespace)) {
    const netns = Netns.open(node.path(`/run/netns/${basename(record.netns.path)}`));
    assert(netns, `${record.pod?.name} has a record and no namespace`);
    try {
      const plan = planSandbox(
        [record],
        wiringOf(interfacesOf([record], snapshot), readTopology(netns)),
        snapshot,
      );
      assert.equal(plan.paths.length, 2, `${record.pod?.name} lacks an address family`);
      assert.equal(
        await nftables.readDigest(netns),
        nftables.digestOf(plan),
        `the rules of ${record.pod?.name} differ from its plan`,
      );
      assert.equal(
        readRoutesDigest(netns),
        routesDigestOf(plan),
        `the routes of ${record.pod?.name} differ from its plan`,
      );
    } finally {
      await netns.close();
    }
  }
}
