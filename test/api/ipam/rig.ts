import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE, ROOT } from '../../../build/paths';
import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { Annotation, SYSTEM_NAMESPACE } from '../../../src/model/api/names';
import { ATTACHMENTS } from '../../lab/byway';
import { startControlPlane } from '../../lab/control-plane';
import { Daemon } from '../../lab/daemon';
import { attachment } from '../../lab/manifests';
import { CniNode, prepareCniHost } from '../../support/cni-node';
import { Sandbox } from '../../support/cni-sandbox';
import { eventually } from '../../support/eventually';

export const POD_ADDRESSES = '/apis/byway.dev/v1alpha1/podaddresses';
export const PODS = '/api/v1/namespaces/default/pods';
const DEFAULT_ATTACHMENTS = '/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions';

/** A node with a state directory and an agent of its own, under the shipped rights and admission policies. */
class IpamNode extends CniNode {
  readonly agent;

  constructor(
    site,
    readonly name,
  ) {
    super(site);
    this.agent = new Daemon(site, `agent-${name}`);
    symlinkSync(EXECUTABLE, join(this.directory, 'bin', 'byway'));
  }

  get metricsAddress() {
    return `127.0.0.1:${9470 + Number(this.name.slice(1))}`;
  }

  async startAgent(kubeconfig?) {
    const flags = [
      '--node-name',
      this.name,
      '--state-dir',
      this.stateDir,
      '--metrics-address',
      this.metricsAddress,
    ];
    await this.agent.start(kubeconfig && [EXECUTABLE, 'agent', ...flags, '--kubeconfig', kubeconfig]);
    await this.agent.waitUntil(() => this.fetch('/readyz'));
  }

  fetch(path) {
    return this.site.run(['busybox', 'wget', '-qO-', `http://${this.metricsAddress}${path}`]);
  }

  addressFiles() {
    return existsSync(this.layout.addresses) ? readdirSync(this.layout.addresses) : [];
  }
}

/** One sandbox of a pod whose object is in the API. */
class PodSandbox extends Sandbox {
  constructor(
    { node, id, netns, networks },
    readonly api,
    readonly metadata,
  ) {
    super(node, id, netns, networks);
  }

  get env() {
    const { namespace, name, uid } = this.metadata;
    return {
      ...super.env,
      CNI_ARGS: `K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${name};K8S_POD_UID=${uid}`,
    };
  }

  get path() {
    return `/api/v1/namespaces/${this.metadata.namespace}/pods/${this.metadata.name}`;
  }

  /** Resolves to the addresses of `net1`. */
  async add() {
    expect(await this.call('ADD')).toMatchObject({ code: 0, stderr: '' });
    return (await this.links()).net1;
  }

  /** Resolves to the error of an ADD that must fail. */
  async refusal() {
    const { code, answer } = await this.call('ADD');
    expect(code).toBe(1);
    return answer;
  }

  /** Calls macvlan itself, as Multus does. */
  async delegate(verb, config, env = {}) {
    const ipam = { ...config.ipam, stateDir: this.node.stateDir };
    const variables = { ...this.env, CNI_COMMAND: verb, CNI_IFNAME: 'net1', CNI_PATH: this.node.cniPath };
    const { code, stdout } = await this.node.site.attempt([join(CNI_PLUGINS, 'macvlan')], {
      env: { ...variables, CNI_ARGS: `IgnoreUnknown=true;${variables.CNI_ARGS}`, ...env },
      input: JSON.stringify({
        cniVersion: '1.0.0',
        name: 'net',
        type: 'macvlan',
        master: 'data',
        ...config,
        ipam,
      }),
    });
    return { code, answer: stdout && JSON.parse(stdout) };
  }

  /** Says what a kubelet says once the pod runs. */
  report(status = {}) {
    const podIP = '10.244.1.2';
    return this.api.request('PATCH', `${this.path}/status`, {
      status: { phase: 'Running', podIP, podIPs: [{ ip: podIP }], ...status },
    });
  }

  async stop() {
    expect((await this.call('DEL')).code).toBe(0);
    await this.destroy();
  }

  deleteObject() {
    return this.api.request('DELETE', this.path, { gracePeriodSeconds: 0 });
  }

  async remove() {
    await this.stop();
    await this.deleteObject();
  }

  /** Another sandbox for the same pod. */
  async again() {
    return new PodSandbox(await this.node.sandbox(this.networks), this.api, this.metadata);
  }
}

/** A control plane, a controller, and two nodes that share nothing but it and a link. */
export async function startRig() {
  const api = await startControlPlane();
  await prepareCniHost(api.site);
  await api.kubectl(['apply', '-f', join(ROOT, 'conf/byway.yaml')]);
  const account = (name, node?) => api.kubeconfigFor(SYSTEM_NAMESPACE, name, { node, inside: true });
  const controller = new Daemon(api.site, 'controller');
  await controller.start([EXECUTABLE, 'controller', '--kubeconfig', await account('byway-controller')]);
  await controller.waitUntil(() => api.get(ATTACHMENTS));
  const nodes = ['n1', 'n2'].map((name) => new IpamNode(api.site, name));
  for (const { name } of nodes) await api.request('POST', '/api/v1/nodes', { metadata: { name } });
  await Promise.all(nodes.map(async (node) => node.startAgent(await account('byway-agent', node.name))));
  let serial = 0;

  const rig = {
    api,
    controller,
    nodes,
    /** Makes or changes an attachment, and returns its name. */
    async network(ipam, name = `net-${++serial}`, master = 'data') {
      const object = attachment(name, { type: 'macvlan', master, ipam: { type: 'byway', ...ipam } });
      const path = `${DEFAULT_ATTACHMENTS}/${name}?fieldManager=test`;
      await api.request('PATCH', path, object, 'application/apply-patch+yaml');
      return name;
    },
    /** A pod's object and its first sandbox, before ADD. */
    async pod(node, networks, { namespace = 'default', annotations = {}, ports = [], ...metadata } = {}) {
      const sandbox = await node.sandbox(networks);
      const object = await api.request('POST', `/api/v1/namespaces/${namespace}/pods`, {
        metadata: {
          name: `pod-${++serial}`,
          annotations: { ...sandbox.annotations, ...annotations },
          ...metadata,
        },
        spec: { nodeName: node.name, containers: [{ name: 'main', image: 'none', ports }] },
      });
      return new PodSandbox(sandbox, api, object.metadata);
    },
    /** The PodAddresses whose names start so, as name → the names of their pods. */
    async held(prefix = '') {
      const { items } = await api.get(POD_ADDRESSES);
      return Object.fromEntries(
        items
          .filter(({ metadata }) => metadata.name.startsWith(prefix))
          .map(({ metadata, spec }) => [metadata.name, spec.holders.map(({ pod }) => pod)]),
      );
    },
    expectHeld: (prefix, expected) =>
      eventually(async () => expect(await rig.held(prefix)).toEqual(expected), { intervalMs: 30 }),
    /** Waits until the pod's `network-status` has the address. */
    expectReported: (pod, address) =>
      eventually(async () =>
        expect((await api.get(pod.path)).metadata.annotations[Annotation.NetworkStatus]).toContain(
          `"${address}"`,
        ),
      ),
  };
  return rig;
}
