import { IMAGE_ARCHIVE } from '../../build/container-image';
import type { Json } from '../lab/api';
import type { BywayProcesses } from '../lab/byway';
import type { Cluster } from '../lab/cluster';
import type { Host } from '../lab/host';
import { pod, service } from '../lab/manifests';
import type { Pod } from '../lab/pod';
import { Tenant } from '../lab/tenant';
import type { Question } from '../lab/traffic';
import { BALANCED, poolAndClass } from './claims';
import type { Journal } from './journal';

/** What stays for the whole run. */
export interface Stage {
  cluster: Cluster;
  byway: BywayProcesses;
  journal: Journal;
  tenant: Tenant;
  /** One on each node. They are the steady Service's backends, and its clients. */
  residents: Pod[];
  /** A dual-stack Service whose backends never change, by each of its addresses. */
  steady: Question[];
  /** One whose backends are the pods that come and go. */
  moving: Question[];
  /** A machine on the network, which reaches the residents through the load balancer of the Service `vip`. */
  outsider: Host;
}

export const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack' };
/** Without a request a pod gets the least CPU, and on a busy machine its late answer would look lost. */
export const WITH_CPU = { resources: { requests: { cpu: '50m' } } };

/** Byway's range is so small that each address has many owners in turn. */
const LAST_HOST = 24;

export async function setStage(byway: BywayProcesses): Promise<Omit<Stage, 'journal'>> {
  const { cluster } = byway;
  const [tenant] = await Promise.all([Tenant.create(cluster, 'soak'), cluster.importImage(IMAGE_ARCHIVE)]);
  const outsider = await cluster.addHost('outsider', [
    `${tenant.address(210)}/24`,
    `${tenant.address(210, 6)}/64`,
  ]);
  // After a long outage Kubernetes may take a node's pods for unready, and that is not under test.
  const spec = { ...DUAL_STACK, selector: { app: 'steady' }, publishNotReadyAddresses: true };
  await tenant.apply(
    ...tenant.networkWithBothIpams([4, 6], LAST_HOST),
    ...poolAndClass(tenant),
    service('steady', { spec }),
    service('vip', { spec: { ...spec, ...BALANCED } }),
    service('moving', { spec: DUAL_STACK }),
    ...cluster.nodes.map(({ name }) =>
      pod(`steady-${name}`, { app: 'steady', node: name, container: WITH_CPU }),
    ),
  );
  const vips = (name: string) => Promise.all([0, 1].map((index) => tenant.vip(name, index)));
  const [residents, steady, moving] = await Promise.all([
    tenant.pods('steady', 2),
    vips('steady'),
    vips('moving'),
  ]);
  return { cluster, byway, tenant, residents, steady, moving, outsider };
}

export function isSecondary({ tenant }: Stage, address: string): boolean {
  return tenant.hasAddress(address);
}

export async function list({ cluster }: Stage, path: string): Promise<Json[]> {
  return (await cluster.get(path)).items;
}
