import { EXECUTABLE } from '../../../build/paths';
import { microTime } from '../../../src/kube/elector';
import { attempt } from '../../lab/command';
import { eventually } from '../../support/eventually';
import { startStage } from '../controller/stage';

export const NETWORKS = 'k8s.v1.cni.cncf.io/networks';
export const LEASES = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';

/** A control plane with the real controller, where the test writes the Leases of agents on n1 and n2. */
export async function startScene() {
  const stage = await startStage();
  const { api } = stage;
  const controller = await stage.startController();
  const scene = {
    ...stage,
    controller,
    byway: (args, kubeconfig = api.kubeconfig) =>
      attempt([EXECUTABLE, ...args], { env: { KUBECONFIG: kubeconfig } }),
    async report(args, kubeconfig = undefined) {
      const { code, stdout, stderr } = await scene.byway([...args, '-o', 'json'], kubeconfig);
      expect(stderr).toBe('');
      return { code, ...JSON.parse(stdout) };
    },
    async agent(node, { down = false, ...reports } = {}) {
      const all = { version: '1.2.3', backend: 'nftables', pods: '2', placement: 'conflist', ...reports };
      const annotations = Object.fromEntries(
        Object.entries(all).map(([key, value]) => [`byway.dev/${key}`, value]),
      );
      const spec = {
        holderIdentity: node,
        leaseDurationSeconds: down ? 40 : 3600,
        renewTime: down ? new Date(Date.now() - 600_000).toISOString().replace('Z', '000Z') : microTime(),
      };
      const lease = {
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: `agent-${node}`, annotations },
        spec,
      };
      await api.request(
        'PATCH',
        `${LEASES}/agent-${node}?fieldManager=test`,
        lease,
        'application/apply-patch+yaml',
      );
    },
    /** A tenant with the Service `web`, its backends p1 and p2, and the client p9. */
    async shop(service = {}, backend = {}) {
      const t = await stage.tenant();
      await Promise.all([
        t.service('web', service),
        t.pod(1, backend),
        t.pod(2, { spec: { nodeName: 'n2' }, ...backend }),
        t.pod(9, { labels: {} }),
      ]);
      return t;
    },
    /** The kubeconfig of a user who may read these resources in one namespace, and nothing else. */
    async reader(namespace, resources) {
      const metadata = { name: 'reader' };
      const apiVersion = 'rbac.authorization.k8s.io/v1';
      const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' };
      await api.apply(
        [
          { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
          {
            apiVersion,
            kind: 'Role',
            metadata,
            rules: [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }],
          },
          {
            apiVersion,
            kind: 'RoleBinding',
            metadata,
            roleRef,
            subjects: [{ kind: 'ServiceAccount', ...metadata, namespace }],
          },
        ],
        namespace,
      );
      return api.kubeconfigFor(namespace, 'reader');
    },
  };
  await Promise.all([scene.agent('n1'), scene.agent('n2')]);
  await eventually(() => api.get(`${LEASES}/byway-controller`));
  return scene;
}
