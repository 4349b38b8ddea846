/** Installs on a cluster that admits pods as GKE does, and enforces restricted Pod Security. The tests run in order. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CHART } from '../../../build/chart';
import { EXECUTABLE } from '../../../build/paths';
import { GATEWAY_NAMESPACE, SYSTEM_NAMESPACE } from '../../../src/model/api/names';
import { attempt } from '../../lab/command';
import { startControlPlane } from '../../lab/control-plane';
import { helmFor } from '../../lab/helm';
import { AGENTS, CONTROLLER, HIDE_PRIMARY_ADDRESSES, MANIFEST } from '../../lab/workloads';
import { eventually } from '../../support/eventually';
import { describeWithTool } from '../../support/tools';

const CRITICAL = ['system-node-critical', 'system-cluster-critical'];
const ADMISSION = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'AdmissionConfiguration',
  plugins: [
    {
      name: 'PodSecurity',
      configuration: {
        apiVersion: 'pod-security.admission.config.k8s.io/v1',
        kind: 'PodSecurityConfiguration',
        defaults: { enforce: 'restricted' },
      },
    },
    {
      name: 'ResourceQuota',
      configuration: {
        apiVersion: 'apiserver.config.k8s.io/v1',
        kind: 'ResourceQuotaConfiguration',
        limitedResources: [
          {
            resource: 'pods',
            matchScopes: [{ scopeName: 'PriorityClass', operator: 'In', values: CRITICAL }],
          },
        ],
      },
    },
  ],
};

describeWithTool('helm', 'on a strict cluster', () => {
  let api, directory;
  const kubectl = (...args) => api.kubectl(['-n', SYSTEM_NAMESPACE, ...args]);
  /** The UIDs of the agent's pod and the controller's two, once they are admitted. */
  const admitted = () =>
    eventually(async () => {
      const { items } = await api.get(`/api/v1/namespaces/${SYSTEM_NAMESPACE}/pods`);
      expect(items.map(({ spec }) => spec.priorityClassName)).toEqual([...CRITICAL, CRITICAL[1]]);
      return items.map(({ metadata }) => metadata.uid);
    });

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'byway-admission-'));
    const file = join(directory, 'admission.json');
    writeFileSync(file, JSON.stringify(ADMISSION));
    const apiServerFlags = [`--admission-control-config-file=${file}`];
    api = await startControlPlane({ controllerManager: true, mutatingPolicies: true, apiServerFlags });
    await api.request('POST', '/api/v1/nodes', {
      metadata: { name: 'n1', labels: { 'kubernetes.io/os': 'linux' } },
    });
  });
  afterAll(async () => {
    await api?.stop();
    rmSync(directory, { recursive: true });
  });

  test("other namespaces' privileged and critical pods are refused", async () => {
    const create = (spec) =>
      api.request('POST', '/api/v1/namespaces/default/pods', { metadata: { name: 'other' }, spec });
    const securityContext = {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    const containers = [{ name: 'main', image: 'none', securityContext }];
    await expect(create({ containers, hostNetwork: true })).rejects.toThrow('violates PodSecurity');
    await expect(create({ containers, priorityClassName: CRITICAL[0] })).rejects.toThrow(
      'insufficient quota',
    );
  });

  test("the manifest's pods are admitted, and Helm takes them over without a restart", async () => {
    await api.kubectl(['apply', '-f', MANIFEST, '-f', HIDE_PRIMARY_ADDRESSES]);
    const templates = () => kubectl('get', AGENTS, CONTROLLER, '-o', 'jsonpath={.items[*].spec.template}');
    const before = [await admitted(), await templates()];
    const helm = helmFor(api, 'kube-system');
    await helm.run('install', 'byway', CHART, '--take-ownership', '--server-side=false');
    expect([await admitted(), await templates()]).toEqual(before);

    await helm.run('upgrade', 'byway', CHART, '--set', 'logLevel=debug');
    expect(await templates()).toContain('--log-level=debug');
    const { stdout } = await attempt([
      EXECUTABLE,
      'uninstall',
      '--cluster',
      '--dry-run',
      '--kubeconfig',
      api.kubeconfig,
    ]);
    expect(stdout).toBe('Nothing stands in the way.\n');

    await helm.run('uninstall', 'byway', '--no-hooks');
    await api.kubectl([
      'wait',
      '--for=delete',
      'namespace',
      SYSTEM_NAMESPACE,
      GATEWAY_NAMESPACE,
      '--timeout=60s',
    ]);
    const kinds = 'clusterroles,clusterrolebindings,validatingadmissionpolicies,mutatingadmissionpolicies';
    expect(await api.kubectl(['get', kinds, '-o', 'name'])).not.toContain('byway');
  });

  test("with --create-namespace the chart's pods are admitted, also after an upgrade", async () => {
    const helm = helmFor(api, SYSTEM_NAMESPACE);
    await helm.run('install', 'byway', CHART, '--create-namespace');
    await admitted();
    await helm.run('upgrade', '--install', 'byway', CHART, '--create-namespace');
    expect((await api.get(`/api/v1/namespaces/${SYSTEM_NAMESPACE}`)).metadata).toMatchObject({
      labels: { 'pod-security.kubernetes.io/enforce': 'privileged' },
      annotations: { 'helm.sh/resource-policy': 'keep' },
    });
  });
});
