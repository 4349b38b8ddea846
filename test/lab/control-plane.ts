import { join } from 'node:path';
import * as plan from './addresses';
import { Api } from './api';
import { Daemon } from './daemon';
import { expose } from './expose';
import { Site } from './site';

export interface ControlPlaneOptions {
  /** Also run kube-controller-manager: garbage collection, namespace deletion, Kubernetes' own slices. */
  controllerManager?: boolean;
  /** Serve MutatingAdmissionPolicy, as Kubernetes does by default from 1.36. */
  mutatingPolicies?: boolean;
  /** Further flags, such as `--watch-cache=false`. */
  apiServerFlags?: readonly string[];
}

const ETCD_URL = 'http://127.0.0.1:2379';
const MUTATING_POLICY_FLAGS = [
  '--feature-gates=MutatingAdmissionPolicy=true',
  '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
];

/** Starts a real etcd and kube-apiserver, without nodes. Any number can run at once. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const controlPlane = new ControlPlane(await Site.start());
  await controlPlane.boot(options);
  return controlPlane;
}

export function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export class ControlPlane extends Api {
  readonly apiServer: Daemon;

  constructor(readonly site: Site) {
    super(site.directory);
    this.apiServer = new Daemon(site, 'kube-apiserver');
  }

  async boot({
    controllerManager = false,
    mutatingPolicies = false,
    apiServerFlags = [],
  }: ControlPlaneOptions): Promise<void> {
    await this.site.ip(
      'link set lo up',
      // Otherwise the bridge takes a port's hardware address, and a node that is killed takes it away from the other.
      `link add ${plan.CLUSTER_BRIDGE} address 02:00:00:00:00:01 up type bridge mcast_snooping 0`,
      `address add ${plan.API_ADDRESS}/24 dev ${plan.CLUSTER_BRIDGE}`,
    );
    const etcd = new Daemon(this.site, 'etcd');
    const urls = { 'listen-client-urls': ETCD_URL, 'advertise-client-urls': ETCD_URL };
    const storage = { 'data-dir': join(this.directory, 'etcd'), 'unsafe-no-fsync': true };
    await etcd.start([
      'etcd',
      ...flags({ ...urls, ...storage, 'heartbeat-interval': 20, 'election-timeout': 200 }),
    ]);
    await this.#writeCredentials();
    // Nothing else would create the service account that this plugin demands of every pod.
    const admission = controllerManager ? [] : ['--disable-admission-plugins=ServiceAccount'];
    await this.apiServer.start([
      'kube-apiserver',
      ...this.#apiServerFlags(),
      ...admission,
      ...(mutatingPolicies ? MUTATING_POLICY_FLAGS : []),
      ...apiServerFlags,
    ]);
    await this.startApiServer();
    if (controllerManager) await this.#startControllerManager();
  }

  /** Kills the API server. Its clients' connections are closed, and so are new ones. */
  stopApiServer(): Promise<void> {
    return this.apiServer.kill();
  }

  async startApiServer(): Promise<void> {
    await this.apiServer.start();
    await this.apiServer.waitUntil(() =>
      Promise.all([this.get('/readyz'), this.get('/api/v1/namespaces/default')]),
    );
  }

  /** Drops etcd's history. The API server's watch cache keeps its own until that restarts. */
  async compactEtcd(): Promise<void> {
    const script = `
      const call = async (method, body) => {
        const response = await fetch('${ETCD_URL}/v3/kv/' + method, { method: 'POST', body: JSON.stringify(body) });
        if (!response.ok) throw new Error(await response.text());
        return response.json();
      };
      call('put', { key: btoa('compacted') }).then(({ header }) => call('compaction', { revision: header.revision, physical: true }));`;
    await this.site.run([process.execPath, '-e', script]);
  }

  /** Ends everything, and waits until nothing is left. */
  stop(): Promise<void> {
    return this.site.remove();
  }

  /** Starts a client of the API server that needs neither a port nor an election. */
  protected async startComponent(name: string, extraFlags: readonly string[] = []): Promise<Daemon> {
    const daemon = new Daemon(this.site, name);
    const common = { kubeconfig: this.pki.kubeconfig('inside'), 'leader-elect': false, 'secure-port': 0 };
    await daemon.start([
      name,
      ...flags({ ...common, 'kube-api-qps': 200, 'kube-api-burst': 400 }),
      ...extraFlags,
    ]);
    return daemon;
  }

  async #writeCredentials(): Promise<void> {
    await this.pki.create();
    const addresses = [plan.API_ADDRESS, plan.KUBERNETES_SERVICE_ADDRESS, '127.0.0.1'];
    const [admin, port] = await Promise.all([
      this.pki.issue('admin', '/O=system:masters/CN=admin'),
      expose(this.site, plan.API_ADDRESS, plan.API_PORT),
      this.pki.issue('server', '/CN=server', [
        ...addresses.map((ip) => `IP:${ip}`),
        'DNS:kubernetes.default.svc',
      ]),
    ]);
    this.pki.writeKubeconfig('admin', `https://127.0.0.1:${port}`, admin);
    this.pki.writeKubeconfig('inside', plan.API_URL, admin);
  }

  #apiServerFlags(): string[] {
    const { authority, tokenKey } = this.pki;
    return flags({
      'etcd-servers': ETCD_URL,
      // etcd 3.4 can't serve watch-lists, and with the gate on even some plain watches get a 500.
      'feature-gates': 'WatchList=false',
      'advertise-address': plan.API_ADDRESS,
      'service-cluster-ip-range': plan.SERVICE_CIDRS.join(),
      'authorization-mode': 'Node,RBAC',
      'allow-privileged': true,
      'tls-cert-file': this.pki.files('server').cert,
      'tls-private-key-file': this.pki.files('server').key,
      'client-ca-file': authority.cert,
      'service-account-key-file': tokenKey,
      'service-account-signing-key-file': tokenKey,
      'service-account-issuer': 'https://kubernetes.default.svc',
      'kubelet-preferred-address-types': 'InternalIP',
      'kubelet-client-certificate': this.pki.files('admin').cert,
      'kubelet-client-key': this.pki.files('admin').key,
      'kubelet-certificate-authority': authority.cert,
    });
  }

  async #startControllerManager(): Promise<void> {
    const daemon = await this.startComponent(
      'kube-controller-manager',
      flags({
        'service-account-private-key-file': this.pki.tokenKey,
        'root-ca-file': this.pki.authority.cert,
        'flex-volume-plugin-dir': join(this.directory, 'flex-volumes'),
      }),
    );
    await daemon.waitUntil(() => this.get('/api/v1/namespaces/default/serviceaccounts/default'));
  }
}
