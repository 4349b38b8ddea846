import { join } from 'node:path';
import { IMAGE_NAME } from '../../../build/container-image';
import { runController } from '../../../src/controller/controller';
import { WARNINGS } from '../../lab/api';
import { startControlPlane } from '../../lab/control-plane';
import { background, testDaemon } from '../../support/daemon';
import { eventually } from '../../support/eventually';

export const PROXY_LABEL = 'service.kubernetes.io/service-proxy-name';
export const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';
export const NETWORK = 'k8s.v1.cni.cncf.io/service-network';
export const STATUS = 'k8s.v1.cni.cncf.io/network-status';
export const SELECTOR = 'byway.dev/selector';
const GRACE_MS = 1500;
export const OPTIONS = {
  graceMs: GRACE_MS,
  clusterDomain: 'cluster.local',
  gatewayImage: { name: IMAGE_NAME, pullPolicy: 'IfNotPresent', pullSecrets: [] },
};

/** A control plane with Byway's manifest and two Node objects, and no controller yet. */
export async function startEnv(options = {}) {
  const api = await startControlPlane(options);
  await api.kubectl(['apply', '-f', join(__dirname, '../../../conf/byway.yaml')]);
  for (const [name, zone] of [
    ['n1', 'east'],
    ['n2', 'west'],
  ]) {
    await api.request('POST', '/api/v1/nodes', {
      metadata: { name, labels: { 'topology.kubernetes.io/zone': zone } },
    });
  }
  const kubeconfig = await api.kubeconfigFor('byway-system', 'byway-controller');
  const stops = [];
  let serial = 0;
  return {
    api,
    kubeconfig,
    /** Runs a controller in this process, by default under the shipped RBAC. */
    async startController(options = {}, ownKubeconfig = kubeconfig) {
      const daemon = await testDaemon(ownKubeconfig);
      const stop = background((signal) => runController(daemon, signal, { ...OPTIONS, ...options }));
      stops.push(stop);
      await eventually(() => daemon.readiness.unmet().length === 0);
      return { ...daemon, stop };
    },
    /** A fresh namespace with an attachment called `net`. */
    async tenant(labels = {}, name = `t${++serial}`) {
      const tenant = new Tenant(api, name);
      await api.request('POST', '/api/v1/namespaces', { metadata: { name: tenant.name, labels } });
      await eventually(() => tenant.attachment('net'));
      return tenant;
    },
    async stop() {
      await Promise.all(stops.map((stop) => stop()));
      await api.stop();
    },
  };
}

const GROUPS = {
  endpointslices: 'apis/discovery.k8s.io/v1',
  loadbalancerclaims: 'apis/byway.dev/v1alpha1',
  'network-attachment-definitions': 'apis/k8s.cni.cncf.io/v1',
};

/** One namespace's objects. Pods are plain API objects, whose status the test writes as a kubelet would. */
class Tenant {
  constructor(
    readonly api,
    readonly name,
  ) {}

  path(plural, name = '') {
    return `/${GROUPS[plural] ?? 'api/v1'}/namespaces/${this.name}/${plural}${name && `/${name}`}`;
  }

  create(plural, object) {
    return this.api.request('POST', this.path(plural), object);
  }

  patch(plural, name, patch) {
    return this.api.request('PATCH', this.path(plural, name), patch);
  }

  delete(plural, name, options = { gracePeriodSeconds: 0 }) {
    return this.api.request('DELETE', this.path(plural, name), options);
  }

  attachment(name, config = '{"type": "macvlan"}', metadata = {}) {
    const kind = { apiVersion: 'k8s.cni.cncf.io/v1', kind: 'NetworkAttachmentDefinition' };
    return this.create('network-attachment-definitions', {
      ...kind,
      metadata: { name, ...metadata },
      spec: { config },
    });
  }

  service(name, { labels = {}, annotations = {}, ...spec } = {}) {
    return this.create('services', {
      metadata: {
        name,
        labels: { [PROXY_LABEL]: 'multus-proxy', ...labels },
        annotations: { [NETWORK]: 'net', ...annotations },
      },
      spec: { selector: { app: 'web' }, ports: [{ name: 'http', port: 80, targetPort: 8080 }], ...spec },
    });
  }

  /** Pod `p<n>`, at 192.168.0.n and fd00::n on `net` unless `links` or the raw `status` annotation say otherwise. */
  async pod(n, options = {}) {
    const { labels = { app: 'web' }, ready = true, phase = 'Running', spec = {}, started = true } = options;
    const low = `${n >> 8}.${n & 255}`;
    const primary = [`10.244.${low}`, `fd44::${n}`];
    const links = options.links ?? [{ name: `${this.name}/net`, ips: [`192.168.${low}`, `fd00::${n}`] }];
    const status =
      options.status ?? JSON.stringify([{ name: 'cluster', default: true, ips: primary }, ...links]);
    await this.create('pods', {
      metadata: {
        name: `p${n}`,
        labels,
        annotations: { [STATUS]: status, ...options.annotations },
        ownerReferences: options.ownerReferences,
      },
      spec: { nodeName: 'n1', containers: [{ name: 'c', image: 'none' }], ...spec },
    });
    if (!started) return;
    await this.patch('pods', `p${n}/status`, {
      status: { phase, podIP: primary[0], podIPs: primary.map((ip) => ({ ip })), ...readiness(ready) },
    });
  }

  setReady(n, ready) {
    return this.patch('pods', `p${n}/status`, { status: readiness(ready) });
  }

  /** Writes the pod's report as its node's agent would. */
  async report(n, links, uid = undefined) {
    uid ??= (await this.api.get(this.path('pods', `p${n}`))).metadata.uid;
    const filled = links.map((link) => ({ attachment: `${this.name}/net`, interface: 'net1', ...link }));
    const annotations = { 'byway.dev/pod-status': JSON.stringify({ uid, links: filled }) };
    await this.patch('pods', `p${n}/status`, { metadata: { annotations } });
  }

  /** A slice that someone other than Byway wrote. */
  foreignSlice(name, service, manager) {
    return this.create('endpointslices', {
      metadata: { name, labels: { 'kubernetes.io/service-name': service, [MANAGED_BY]: manager } },
      addressType: 'IPv4',
      endpoints: [{ addresses: ['192.168.9.9'] }],
    });
  }

  async slices(service, manager = 'byway.dev') {
    const selector = encodeURIComponent(`kubernetes.io/service-name=${service},${MANAGED_BY}=${manager}`);
    return (await this.api.get(`${this.path('endpointslices')}?labelSelector=${selector}`)).items;
  }

  /** Waits until our slices hold exactly these addresses, and returns the slices. */
  expectAddresses(service, addresses) {
    return eventually(async () => {
      const slices = await this.slices(service);
      expect(slices).not.toEqual([]);
      const found = slices
        .flatMap((slice) => slice.endpoints ?? [])
        .flatMap((endpoint) => endpoint.addresses);
      expect(found.sort()).toEqual([...addresses].sort());
      return slices;
    });
  }

  expectNoSlices(service, manager = undefined) {
    return eventually(async () => expect(await this.slices(service, manager)).toEqual([]));
  }

  async warnings(service) {
    return (
      await this.api.get(`${this.path('events')}?fieldSelector=${WARNINGS},involvedObject.name=${service}`)
    ).items;
  }

  /** Waits until the Service has one Event for each of these reasons and no other, and returns their messages. */
  expectWarnings(service, ...reasons) {
    return eventually(async () => {
      const events = await this.warnings(service);
      expect(events.map((event) => event.reason).sort()).toEqual(reasons.sort());
      return events.map((event) => event.message).join('\n');
    });
  }

  /** Resolves once a grace period that began after all earlier writes has run out. */
  async outlastGrace() {
    const { metadata } = await this.service(`canary-${Date.now()}`, {
      annotations: { [NETWORK]: 'none' },
      selector: { app: 'canary' },
    });
    await this.expectWarnings(metadata.name, 'NetworkNotFound');
  }
}

function readiness(ready) {
  return { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] };
}
