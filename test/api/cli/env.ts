import { EXECUTABLE } from '../../../build/paths';
import { attempt } from '../../lab/command';
import { eventually } from '../../support/eventually';
import { startEnv } from '../controller/env';

export const NETWORKS = 'k8s.v1.cni.cncf.io/networks';
export const LEASES = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';

/** A control plane with the real controller, where the test writes the Leases of agents on n1 and n2. */
export async function startCliEnv() {
  const env = await startEnv();
  const { api } = env;
  const controller = await env.startController();
  const cli = {
    ...env,
    controller,
    byway: (args, kubeconfig = api.kubeconfig) =>
      attempt([EXECUTABLE, ...args], { env: { KUBECONFIG: kubeconfig } }),
    async report(args, kubeconfig = undefined) {
      const { code, stdout, stderr } = await cli.byway([...args, '-o', 'json'], kubeconfig);
      expect(stderr).toBe('');
      return { code, ...JSON.parse(stdout) };
    },
    /** By default its last renewal is ahead of whatever the test changes. */
    async agent(node, { down = false, ageMs = down ? 600_000 : -600_000, ...reports } = {}) {
      const all = { version: '1.2.3', backend: 'nftables', pods: '2', placement: 'conflist', ...reports };
      const annotations = Object.fromEntries(
        Object.entries(all).map(([key, value]) => [`byway.dev/${key}`, value]),
      );
      const spec = {
        holderIdentity: node,
        leaseDurationSeconds: 40,
        renewTime: new Date(Date.now() - ageMs).toISOString().replace('Z', '000Z'),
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
    /** Writes the agent's report on pod `p<n>`: by default, that its one link is as `network-status` has it. */
    async observe(t, n, { problem = undefined, policyProblem = undefined, ...link } = {}) {
      const { uid } = (await api.get(t.path('pods', `p${n}`))).metadata;
      const { state = 'up', addresses = [`192.168.0.${n}`, `fd00::${n}`] } = link;
      const carries = state === 'up' ? addresses.map((each) => (each.includes(':') ? 'IPv6' : 'IPv4')) : [];
      const links = [{ attachment: `${t.name}/net`, interface: 'net1', state, addresses, carries, ...link }];
      const annotations = { 'byway.dev/pod-status': JSON.stringify({ uid, links, problem, policyProblem }) };
      await t.patch('pods', `p${n}`, { metadata: { annotations } });
    },
    /** Writes the condition in which the agent lists the addresses of pod `p<n>`. */
    async listAddresses(t, n, attachment = `${t.name}/net`, given = [`192.168.0.${n}`, `fd00::${n}`]) {
      const message = JSON.stringify({ links: [{ attachment, given }] });
      const status = { conditions: [{ type: 'byway.dev/Addresses', status: 'True', message }] };
      await api.request(
        'PATCH',
        t.path('pods', `p${n}/status`),
        { status },
        'application/strategic-merge-patch+json',
      );
    },
    /** A tenant with the Service `web`, its backends p1 and p2, and the client p9, all as their agents should see them. */
    async shop(service = {}, backend = {}) {
      const t = await env.tenant();
      await Promise.all([
        t.service('web', service),
        t.pod(1, backend),
        t.pod(2, { spec: { nodeName: 'n2' }, ...backend }),
        t.pod(9, { labels: {} }),
      ]);
      await Promise.all([1, 2, 9].map((n) => cli.observe(t, n)));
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
  await Promise.all([cli.agent('n1'), cli.agent('n2')]);
  await eventually(() => api.get(`${LEASES}/byway-controller`));
  return cli;
}
