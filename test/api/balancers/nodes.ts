import { eventually } from '../../support/eventually';
import { STATUS } from '../controller/env';
import { GATEWAYS } from './fixture';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';

/** Plays the scheduler, the kubelets and the agents for one balancer's pods, each on a node of its own. */
export class Nodes {
  #hosts = 10;

  constructor(
    readonly fixture,
    readonly balancer = `${fixture.name}-1`,
  ) {}

  async pods() {
    return (await this.fixture.api.get(`${GATEWAYS}?labelSelector=byway.dev/balancer=${this.balancer}`))
      .items;
  }

  /** Waits until there are this many pods that aren't scheduled, and returns them. */
  pending(count) {
    return eventually(async () => {
      const pods = (await this.pods()).filter(({ spec }) => !spec.nodeName);
      expect(pods).toHaveLength(count);
      return pods;
    });
  }

  async terminating() {
    return (await this.pods())
      .filter(({ metadata }) => metadata.deletionTimestamp)
      .map(({ metadata }) => metadata.name);
  }

  async status() {
    return (await this.fixture.api.get(this.fixture.path('LoadBalancer', this.balancer))).status;
  }

  /** Runs a pod, by default on a new node, and resolves once it is a member with an address. */
  async start({ metadata: { name, uid } }, { on = undefined, ready = true } = {}) {
    const { api } = this.fixture;
    const [node, host] = [on ?? `node-${name}`, this.#hosts++];
    if (!on) {
      await api.request('POST', '/api/v1/nodes', { metadata: { name: node } });
      await api.request('POST', LEASES, { metadata: { name: `agent-${node}` }, spec: {} });
    }
    await api.request('POST', `${GATEWAYS}/${name}/binding`, { metadata: { name }, target: { name: node } });
    const link = {
      name: this.fixture.network,
      interface: 'net1',
      ips: [this.fixture.v4(host)],
      mac: `02:00:00:00:AB:${host}`,
    };
    await api.request('PATCH', `${GATEWAYS}/${name}/status`, {
      metadata: { annotations: { [STATUS]: JSON.stringify([link]) } },
    });
    const gateway = { name, uid, node };
    await this.setReady(gateway, ready);
    await eventually(async () => (await this.member(gateway)).addresses.length > 0);
    return gateway;
  }

  async member({ uid }) {
    return (await this.status()).members.find((member) => member.uid === uid);
  }

  setReady({ name }, ready) {
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] };
    return this.fixture.api.request('PATCH', `${GATEWAYS}/${name}/status`, { status });
  }

  /** Reports the state of the pod's link, as its agent would. */
  setLink({ name, uid }, state) {
    const report = { uid, links: [{ attachment: this.fixture.network, interface: 'net1', state }] };
    const metadata = { annotations: { 'byway.dev/pod-status': JSON.stringify(report) } };
    return this.fixture.api.request('PATCH', `${GATEWAYS}/${name}/status`, { metadata });
  }

  /** Reports as an agent that has carried out the balancer's present status. */
  async report({ uid, node }, { holder = false, leaseSeconds = 600, ...overrides } = {}) {
    const { members, shares } = await this.status();
    const answers = shares.flatMap(({ addresses, ports }) =>
      addresses.map((address) => [address, [...new Set(ports.map(({ service }) => service.uid))]]),
    );
    const peers = members
      .filter((each) => each.uid !== uid && each.addresses.length > 0)
      .map((each) => each.uid);
    const report = { uid, holder, peers, answers: Object.fromEntries(answers), ...overrides };
    await this.fixture.api.request('PATCH', `${LEASES}/agent-${node}`, {
      metadata: { annotations: { 'byway.dev/gateways': JSON.stringify([report]) } },
      spec: { leaseDurationSeconds: leaseSeconds, renewTime: new Date().toISOString().replace('Z', '000Z') },
    });
  }

  /** Starts both pods, and returns the holder and the standby. */
  async startBoth() {
    const pods = await this.pending(2);
    const [holder, standby] = [await this.start(pods[0]), await this.start(pods[1])];
    await this.report(holder, { holder: true });
    await this.report(standby);
    const path = this.fixture.path('LoadBalancer', this.balancer);
    await this.fixture.expect(path, { active: holder.name, Degraded: 'False AllGatewaysReady' });
    return [holder, standby];
  }

  /** Ends a pod, as its kubelet would. */
  end({ name }) {
    return this.fixture.api.request('DELETE', `${GATEWAYS}/${name}`, { gracePeriodSeconds: 0 });
  }
}
