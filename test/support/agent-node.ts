import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE, ROOT } from '../../build/paths';
import { Annotation } from '../../src/model/api/names';
import { ATTACHMENTS, fetchFromDaemon, METRICS_ADDRESS } from '../lab/byway';
import { Daemon } from '../lab/daemon';
import { CniNode, prepareCniHost } from './cni-node';

/** A control plane's own host as the node `n1`: a real controller and agent, and pods made by real ADDs. */
export class AgentNode extends CniNode {
  readonly agent = new Daemon(this.site, 'agent');
  readonly controller = new Daemon(this.site, 'controller');

  private constructor(readonly api) {
    super(api.site);
  }

  /** Leaves the agent to be started. */
  static async prepare(api) {
    await prepareCniHost(api.site);
    const node = new AgentNode(api);
    await api.kubectl(['create', 'namespace', 'byway-system']);
    await api.kubectl(['apply', '--server-side', '-f', join(ROOT, 'conf/crds')]);
    await api.request('POST', '/api/v1/nodes', { metadata: { name: 'n1' } });
    const { controller } = node;
    await controller.start([EXECUTABLE, 'controller', '--kubeconfig', api.pki.kubeconfig('inside')]);
    await controller.waitUntil(() => api.get(ATTACHMENTS));
    return node;
  }

  /** Stops any running agent, and starts one with these flags. */
  async launchAgent(...flags) {
    await this.agent.stop();
    await this.agent.start([
      ...[EXECUTABLE, 'agent', '--node-name', 'n1', '--state-dir', this.stateDir],
      ...['--kubeconfig', this.api.pki.kubeconfig('inside'), '--metrics-address', METRICS_ADDRESS, ...flags],
    ]);
  }

  async startAgent(...flags) {
    await this.launchAgent(...flags);
    await this.agent.waitUntil(() => this.fetch('/readyz').then(() => existsSync(this.layout.agentSocket)));
  }

  fetch(path) {
    return fetchFromDaemon(this.site, path);
  }

  /** One sample of the agent's, named with its labels. One that was never counted is 0. */
  async metric(sample) {
    const line = (await this.fetch('/metrics'))
      .split('\n')
      .find((each) => each.startsWith(`byway_${sample} `));
    return Number(line?.split(' ').at(-1) ?? 0);
  }

  /** Makes a running pod's API object, and returns it. */
  async podObject(name, { address, networks = undefined, status = undefined }) {
    const annotations = {
      [Annotation.Networks]: networks,
      [Annotation.NetworkStatus]: JSON.stringify(status),
    };
    const spec = { nodeName: 'n1', containers: [{ name: 'main', image: 'none' }] };
    const pods = '/api/v1/namespaces/default/pods';
    await this.api.request('POST', pods, { metadata: { name, annotations }, spec });
    return this.api.request('PATCH', `${pods}/${name}/status`, {
      status: { phase: 'Running', podIP: address, podIPs: [{ ip: address }] },
    });
  }

  async warnings(name) {
    const { items } = await this.api.get(
      `/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=${name}`,
    );
    return items.map(({ reason }) => reason);
  }
}
