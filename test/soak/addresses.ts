/** Pods' addresses: none is lost, none is on two links, and a StatefulSet's pod keeps its own. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Netns } from '../../src/linux/netns';
import { formatAddress } from '../../src/model/net/address';
import { readLinks } from '../../src/proxy/links/topology';
import type { Json } from '../lab/api';
import { isInPool } from './claims';
import { assertSame } from './leaks';
import type { LivePod } from './rules';
import { isSecondary, type Stage } from './stage';

/** By the StatefulSet's UID. Its first ordinal exists for as long as it does. */
const firstSeen = new Map<string, string[]>();

export async function checkAddresses({ cluster, tenant }: Stage, pods: LivePod[]): Promise<void> {
  assertSame("host-local's leases", tenant.leases(), []);
  // After an outage Kubernetes may take minutes to make an ordinal's pod again. Its address is kept meanwhile.
  const { items: sets } = await cluster.get(`/apis/apps/v1/namespaces/${tenant.namespace}/statefulsets`);
  const isAwaited = ({ holders, reservedFor }: Json) =>
    holders.length === 0 &&
    sets.some(
      ({ metadata, spec }: Json) =>
        metadata.name === reservedFor?.name && reservedFor.ordinal < spec.replicas,
    );
  assertSame(
    'the PodAddresses',
    (await cluster.podAddresses())
      .filter((each) => !isAwaited(each))
      .map(({ address, holders }) => `${address}@${holders.join()}`),
    pods.flatMap(({ object: { metadata }, addresses }) =>
      addresses.map((address) => `${address}@${metadata.namespace}/${metadata.name}`),
    ),
  );
  for (const { object, addresses } of pods) {
    const { labels, ownerReferences, name } = object.metadata;
    if (labels?.['apps.kubernetes.io/pod-index'] !== '0') continue;
    const { uid } = ownerReferences[0];
    if (!firstSeen.has(uid)) firstSeen.set(uid, addresses);
    assertSame(`the addresses of ${name}`, addresses, firstSeen.get(uid)!);
  }
}

/** Looks at the links of every namespace on the nodes, whether or not the API has its pod. */
export function checkForDuplicates(stage: Stage): void {
  const paths = stage.cluster.nodes.flatMap((node) =>
    readdirSync(node.path('/run/netns')).map((name) => node.path(join('/run/netns', name))),
  );
  const owners = new Map<string, string>();
  for (const path of paths) {
    for (const address of addressesAt(stage, path)) {
      const other = owners.get(address);
      // The other may have ended since it was read.
      if (other && addressesAt(stage, other).includes(address))
        stage.journal.violation(`${address} is on two links, in ${other} and ${path}`);
      owners.set(address, path);
    }
  }
  stage.journal.count('addresses seen on one link alone', owners.size);
}

function addressesAt(stage: Stage, path: string): string[] {
  const netns = Netns.open(path);
  if (netns === undefined) return [];
  try {
    return readLinks(netns)
      .addresses.map(({ address }) => formatAddress(address))
      .filter((address) => isSecondary(stage, address) && !isInPool(stage.tenant, address));
  } finally {
    netns.close().catch((error) => stage.journal.violation(`close ${path}: ${error}`));
  }
}
