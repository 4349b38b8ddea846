import { IMAGE_ARCHIVE } from '../../build/container-image';
import type { Json } from '../lab/api';
import type { BywayProcesses } from '../lab/byway';
import type { Cluster } from '../lab/cluster';
import { Frr } from '../lab/frr';
import type { Host } from '../lab/host';
import { heldServices, NETWORK, pod, service } from '../lab/manifests';
import type { Pod } from '../lab/pod';
import { Tenant } from '../lab/tenant';
import type { Question } from '../lab/traffic';
import { ASN, BALANCED, CLASSES, poolAndClasses, ROUTER } from './claims';
import type { Journal } from './journal';
import { addSecondTenant, type SecondTenant } from './second-tenant';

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
  /** One behind the router that the BGP class's gateways announce to. */
  remote: Host;
  second: SecondTenant;
  fragile: Pod;
}

export const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack' };
/** Without a request a pod gets the least CPU, and on a busy machine its late answer would look lost. */
export const WITH_CPU = { resources: { requests: { cpu: '50m' } } };

/** Byway's range is so small that each address has many owners in turn. */
const LAST_HOST = 34;

/** A backend of `moving` whose link is broken now and then. */
export const FRAGILE = pod('fragile', { app: 'moving', node: 'n2', container: WITH_CPU });

export async function setStage(byway: BywayProcesses): Promise<Omit<Stage, 'journal'>> {
  const { cluster } = byway;
  const [tenant] = await Promise.all([Tenant.create(cluster, 'soak'), cluster.importImage(IMAGE_ARCHIVE)]);
  const outsider = await cluster.addHost('outsider', [
    `${tenant.address(210)}/24`,
    `${tenant.address(210, 6)}/64`,
  ]);
  const remote = await addRemote(cluster, tenant);
  // After a long outage Kubernetes may take a node's pods for unready, and that is not under test.
  const spec = { ...DUAL_STACK, selector: { app: 'steady' }, publishNotReadyAddresses: true };
  await tenant.apply(
    ...tenant.networkWithBothIpams([4, 6], LAST_HOST),
    ...poolAndClasses(tenant),
    ...CLASSES.flatMap((name) => heldServices(name, name, NETWORK, spec)),
    service('steady', { spec }),
    service('vip', { spec: { ...spec, ...BALANCED } }),
    service('moving', { spec: DUAL_STACK }),
    FRAGILE,
    ...cluster.nodes.map(({ name }) =>
      pod(`steady-${name}`, { app: 'steady', node: name, container: WITH_CPU }),
    ),
  );
  const vips = (name: string) => Promise.all([0, 1].map((index) => tenant.vip(name, index)));
  const [second, residents, steady, moving] = await Promise.all([
    addSecondTenant(byway, tenant),
    tenant.pods('steady', 2),
    vips('steady'),
    vips('moving'),
  ]);
  return {
    cluster,
    byway,
    tenant,
    residents,
    steady,
    moving,
    outsider,
    remote,
    second,
    fragile: await tenant.pod('fragile'),
  };
}

async function addRemote(cluster: Cluster, tenant: Tenant): Promise<Host> {
  const far = (host: number) => [`203.0.113.${host}/24`, `2001:db8:20::${host}/64`];
  await cluster.addBridge('br-far');
  const near = [`${tenant.address(ROUTER)}/24`, `${tenant.address(ROUTER, 6)}/64`];
  const [router, remote] = [
    await cluster.addHost('router', near),
    await cluster.addHost('remote', far(2), 'br-far'),
  ];
  await router.plugIn('br-far', 'eth1', far(1));
  await router.forward();
  await remote.ip(...far(1).map((address) => `route add default via ${address.split('/')[0]}`));
  await Frr.start(router, { asn: ASN.router, gatewayASN: ASN.gateways, listen: [`${tenant.address(0)}/24`] });
  return remote;
}

export function isSecondary({ tenant }: Stage, address: string): boolean {
  return tenant.hasAddress(address);
}

export async function list({ cluster }: Stage, path: string): Promise<Json[]> {
  return (await cluster.get(path)).items;
}
