import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FAMILIES, type Family } from '../../../src/model/net/address';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane';
import { Daemon } from '../../lab/daemon';
import { eventually } from '../../support/eventually';
import { answer } from './rig/fate';
import { Namespace } from './rig/namespace';
import { addressIn, cidrOf, Network, TARGET_PORT } from './rig/network';
import { NODE, type Proxy, TestService } from './rig/objects';
import { type Departures, serviceScenarios } from './rig/scenarios';

// The scenarios that Byway must pass, run on the real thing: this checks the scenarios themselves.
// The control plane's namespace acts as the node, between a network of pods and one of backends.

const DEPARTURES: Departures = {
  masqueradesHairpin: true,
  refusesByIcmp: true,
  keepsFlowsWithoutEndpoints: true,
  sparesSctpFlows: true,
  mayAnswerStrayReplies: true,
};

let api: ControlPlane, backends: Network, pods: Network, client: Namespace, sources;

beforeAll(async () => {
  [api, backends, client] = await Promise.all([startControlPlane(), Network.create(11), Namespace.create()]);
  const node = new Namespace(`/proc/${api.site.pid}/ns/net`);
  node.sysctl({ 'ipv6/conf/default/accept_dad': 0, 'ipv4/ip_forward': 1, 'ipv6/conf/all/forwarding': 1 });
  pods = await Network.create(13, node);
  const own = await backends.plug(node, 'uplink');
  sources = await pods.plug(client, 'eth0');
  for (const family of FAMILIES) {
    await backends.namespace.ip(`route add ${cidrOf(pods.subnet, family)} via ${own[family]}`);
    await node.ip(`route add default via ${backends.router(family)}`);
    await client.ip(
      `address add ${cidrOf(pods.subnet, family, 999)} dev eth0 nodad preferred_lft 0`,
      `route add default via ${pods.router(family)}`,
    );
  }
  // Where the kernel passes bridged frames to netfilter, a pod could otherwise not reach itself.
  await node.ip('link set port101 type bridge_slave hairpin on', 'link set switch promisc on');
  client.serve(TARGET_PORT);
  await api.request('POST', '/api/v1/nodes', {
    metadata: { name: NODE.name, labels: { 'topology.kubernetes.io/zone': NODE.zone } },
    status: { addresses: FAMILIES.map((family) => ({ type: 'InternalIP', address: own[family] })) },
  });
  await startKubeProxy();
});

afterAll(() => api?.stop());

function startKubeProxy() {
  const config = join(api.directory, 'kube-proxy.json');
  const settings = {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: api.pki.kubeconfig('inside') },
    hostnameOverride: NODE.name,
    mode: 'nftables',
    nftables: { minSyncPeriod: '1ms' },
    oomScoreAdj: 0,
    // The table's size is the whole machine's.
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
  };
  writeFileSync(config, JSON.stringify(settings));
  return new Daemon(api.site, 'kube-proxy').start(['kube-proxy', '--config', config]);
}

function pathOf({ apiVersion, kind, metadata }) {
  const prefix = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return `${prefix}/namespaces/${metadata.namespace}/${kind.toLowerCase()}s/${metadata.name}`;
}

function kubeProxy(family: Family): Proxy {
  const marker = new TestService(family);
  let port = 0;
  const write = async (objects) => {
    for (const object of objects) {
      await api.request(
        'PATCH',
        `${pathOf(object)}?fieldManager=test`,
        object,
        'application/apply-patch+yaml',
      );
    }
  };
  // Each watch keeps its order. So once a later change to a Service and a slice is in force, all earlier ones are.
  const settle = async () => {
    const name = `p${++port}`;
    const slice = marker.slice([backends.far(family, 999)], { ports: [{ name, port: TARGET_PORT }] });
    await write([marker.service({ ports: [{ name, port }] }), slice]);
    await eventually(() => answer(client, { ...marker, port }, { timeoutMs: 100 }), { intervalMs: 20 });
  };
  return {
    publish: (...objects) => write(objects).then(settle),
    withdraw: (...objects) =>
      Promise.all(objects.map((object) => api.request('DELETE', pathOf(object)))).then(settle),
  };
}

describe.each(FAMILIES)('kube-proxy, %s', (family) => {
  const proxy = kubeProxy(family);
  const otherSource = addressIn(13, family, 999);
  serviceScenarios(
    family,
    () => ({ proxy, network: backends, client, source: sources[family], otherSource }),
    DEPARTURES,
  );
});
