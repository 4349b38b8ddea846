import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { CHART, CHART_CRDS, chartCrds, GENERATED, renderChart } from '../../../build/chart';
import { IMAGE_NAME } from '../../../build/container-image';
import { EXECUTABLE, ROOT } from '../../../build/paths';
import { version } from '../../../package.json';
import { CLUSTER_OBJECTS, OWN_RESOURCES } from '../../../src/cli/uninstall/objects';
import { asUninstallers } from '../../../src/cli/uninstall/uninstallers';
import { definitionNameOf } from '../../../src/kube/resources';
import { mayAttach, parseAllowedNamespaces } from '../../../src/model/npwg/attachment-access';
import { Annotation } from '../../../src/model/api/names';
import { parseNetworksAnnotation } from '../../../src/model/npwg/networks-annotation';
import { attempt, run } from '../../lab/command';
import { startControlPlane } from '../../lab/control-plane';
import { helmFor } from '../../lab/helm';
import { describeWithTool } from '../../support/tools';

const objectsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());
const containerOf = (text, kind) =>
  objectsIn(text).find((object) => object.kind === kind).spec.template.spec.containers[0];
const shipped = readFileSync(join(ROOT, 'conf/byway.yaml'), 'utf8');

test("the chart and the manifest carry the package's version", () => {
  expect(parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'))).toMatchObject({
    version,
    appVersion: version,
  });
  for (const kind of ['DaemonSet', 'Deployment']) expect(containerOf(shipped, kind).image).toBe(IMAGE_NAME);
});

test('no registry can serve the default image, which has one name everywhere', async () => {
  expect(IMAGE_NAME).toMatch(/^[a-z]+\.invalid\/byway:/);
  const { stdout } = await attempt([EXECUTABLE, 'controller', '--help']);
  const files = ['conf/byway.yaml', 'conf/uninstall.yaml'].map((file) =>
    readFileSync(join(ROOT, file), 'utf8'),
  );
  for (const text of [stdout, ...files])
    expect(new Set(text.match(/[\w./-]*byway:\d[\d.]*/g))).toEqual(new Set([IMAGE_NAME]));
});

test("each example's pods may use their attachments under namespace isolation", () => {
  const directory = join(ROOT, 'conf/examples');
  const objects = readdirSync(directory)
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => objectsIn(readFileSync(join(directory, file), 'utf8')));
  const namespaceOf = ({ metadata }) => metadata.namespace ?? 'default';
  const uses = objects.flatMap((object) => {
    const { annotations } = (object.spec?.template ?? object).metadata;
    const requests = parseNetworksAnnotation(annotations?.[Annotation.Networks], namespaceOf(object));
    return requests.map(({ attachment }) => [namespaceOf(object), attachment]);
  });
  expect(uses).toContainEqual(['default', 'infra/vlan10']);
  const refused = uses.filter(([namespace, attachment]) => {
    const { metadata } = objects.find(
      (each) =>
        each.kind === 'NetworkAttachmentDefinition' &&
        `${namespaceOf(each)}/${each.metadata.name}` === attachment,
    );
    const allowedNamespaces = parseAllowedNamespaces(metadata.annotations?.[Annotation.AllowedNamespaces]);
    return !mayAttach({ namespace }, attachment, { allowedNamespaces }, []);
  });
  expect(refused).toEqual([]);
});

test('docs/security.md explains each capability and host path of the agent', () => {
  const page = readFileSync(join(ROOT, 'docs/security.md'), 'utf8');
  const { containers, volumes } = objectsIn(shipped).find(({ kind }) => kind === 'DaemonSet').spec.template
    .spec;
  const paths = volumes.flatMap(({ hostPath }) => hostPath?.path ?? []);
  for (const name of [...containers[0].securityContext.capabilities.add, ...paths])
    expect(page).toContain(`\`${name}\``);
  expect(containers[0].resources.limits).toBeUndefined();
});

test('the chart has no symbolic link, which Flux would drop, and has the CRDs of conf/crds', () => {
  const entries = readdirSync(CHART, { recursive: true, withFileTypes: true });
  expect(entries.filter((entry) => entry.isSymbolicLink())).toEqual([]);
  const copies = readdirSync(CHART_CRDS).map((name) => [name, readFileSync(join(CHART_CRDS, name), 'utf8')]);
  expect(Object.fromEntries(copies)).toEqual(chartCrds());
});

test('`byway uninstall --cluster` makes of the agents what conf/uninstall.yaml does', () => {
  const { spec } = asUninstallers(objectsIn(shipped).find(({ kind }) => kind === 'DaemonSet'));
  const [expected] = objectsIn(readFileSync(join(ROOT, 'conf/uninstall.yaml'), 'utf8'));
  expected.spec.template.spec.containers[0].args.splice(3, 0, '--ignore-attachments');
  expect(spec.template).toEqual(expected.spec.template);
});

describeWithTool('helm', 'the chart', () => {
  let api;
  beforeAll(async () => void (api = await startControlPlane({ mutatingPolicies: true })));
  afterAll(() => api?.stop());

  test.each(Object.entries(GENERATED))('agrees with %s, which `npm run manifest` writes', (file, args) => {
    expect(readFileSync(join(ROOT, file), 'utf8')).toBe(renderChart(args));
  });

  test('installs with Helm, and upgrades to every preset and to the uninstaller', async () => {
    const helm = (...args) => helmFor(api, 'kube-system').run(...args, 'byway', CHART);
    const agentArgs = async () =>
      (await api.get('/apis/apps/v1/namespaces/byway-system/daemonsets/byway-agent')).spec.template.spec
        .containers[0].args;
    const policies = () =>
      api.kubectl(['get', 'mutatingadmissionpolicies,mutatingadmissionpolicybindings', '-o', 'name']);
    expect(await helm('install')).toMatch(
      /NOTES:\n[^]*rollout status[^]*helm uninstall byway -n kube-system\n/,
    );
    expect((await policies()).match(/byway-hide-primary/g)).toHaveLength(4);
    expect(await api.kubectl(['get', 'crds', '-o', 'name'])).toContain('podnetworks.byway.dev');
    for (const name of readdirSync(join(CHART, 'presets'))) {
      const preset = join(CHART, 'presets', name);
      await helm('upgrade', '-f', preset);
      expect(await agentArgs()).toContain(
        `--cni-bin-dir=${parse(readFileSync(preset, 'utf8')).paths.cniBinDir}`,
      );
    }
    const hooks = () => helmFor(api, 'kube-system').run('get', 'hooks', 'byway');
    expect(containerOf(await hooks(), 'Job').args).toEqual(['uninstall', '--cluster', '--helm-revision=5']);
    expect(await helm('upgrade', '--reuse-values', '--set', 'uninstall=true')).toContain(
      'uninstallers wait for',
    );
    expect(containerOf(await hooks(), 'Job').args).toContain('--keep-crds');
    expect((await agentArgs())[0]).toBe('uninstall');
    expect(await policies()).toBe('');
  });

  test.each(['kube-system', 'byway-system'])(
    'its output for %s can be applied whole: it has no hook',
    (namespace) => {
      const objects = objectsIn(renderChart(['--namespace', namespace]));
      expect(objects.filter(({ metadata }) => metadata.annotations?.['helm.sh/hook'])).toEqual([]);
      expect(objects.filter(({ kind }) => kind === 'Namespace')).toHaveLength(2);
    },
  );

  test('`byway uninstall --cluster` knows each of its objects outside its namespaces', () => {
    const policies = '--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy';
    const rendered = objectsIn(
      renderChart(['--include-crds', '--set', 'openshift=true,ingress.enabled=true', policies]),
    )
      .filter(
        ({ kind, metadata }) => kind !== 'Namespace' && !/^byway-(system|gateways)$/.test(metadata.namespace),
      )
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    const known = [
      ...CLUSTER_OBJECTS.flatMap(([{ kind }, names]) => names.map((name) => `${kind}/${name}`)),
      ...OWN_RESOURCES.map((resource) => `CustomResourceDefinition/${definitionNameOf(resource)}`),
    ];
    expect(rendered).toContain('MutatingAdmissionPolicy/byway-hide-primary-addresses');
    expect(rendered.filter((name) => !known.includes(name))).toEqual([]);
  });

  test("is whole in npm's package", async () => {
    const scratch = mkdtempSync(join(tmpdir(), 'byway-chart-'));
    try {
      for (const path of ['package.json', 'conf'])
        cpSync(join(ROOT, path), join(scratch, path), { recursive: true });
      const env = { HOME: scratch, PATH: process.env.PATH + ':' + dirname(process.execPath) };
      await run(['sh', '-ec', 'cd "$0"; npm pack --ignore-scripts --offline; tar xf byway-*.tgz', scratch], {
        env,
      });
      const render = (chart) => run(['helm', 'template', 'byway', chart, '--include-crds']);
      expect(await render(join(scratch, 'package/conf/chart'))).toBe(await render(CHART));
    } finally {
      rmSync(scratch, { recursive: true });
    }
  });

  test.each([
    [[], [], []],
    [['v1beta1'], [], ['v1beta1']],
    [['v1beta1', 'v1'], [], ['v1']],
    [['v1'], ['--set', 'hidePrimaryAddresses=false'], []],
    [['v1'], ['--set', 'hidePrimaryAddresses=null'], ['v1']],
  ])(
    'where the API server has mutating policies in %j, with %j they come in %j',
    (served, args, expected) => {
      const group = 'admissionregistration.k8s.io';
      const versions = served.map((each) => `--api-versions=${group}/${each}/MutatingAdmissionPolicy`);
      const policies = objectsIn(renderChart([...versions, ...args])).filter(({ kind }) =>
        /^Mutating/.test(kind),
      );
      expect([...new Set(policies.map(({ apiVersion }) => apiVersion.split('/')[1]))]).toEqual(expected);
    },
  );

  test.each(['DaemonSet', 'Deployment'])('gives the %s only flags that Byway takes', async (kind) => {
    const values = {
      backend: 'iptables',
      pluginConfig: { namespaceIsolation: true, globalNamespaces: ['default', 'infra'] },
      image: { pullSecrets: [{ name: 'registry' }] },
      agent: { hostNetworks: ['infra/storage:eth1'] },
    };
    const rendered = renderChart(
      Object.entries(values).flatMap(([key, value]) => ['--set-json', `${key}=${JSON.stringify(value)}`]),
    );
    const args = containerOf(rendered, kind).args.map((arg) => arg.replace('$(NODE_ADDRESS)', '192.0.2.1'));
    // The kubeconfig is read once the flags have passed, and before anything is changed.
    const { stderr } = await attempt([EXECUTABLE, ...args, '--kubeconfig', '/absent/kubeconfig']);
    expect(stderr).toMatch(/^byway: .*\/absent\/kubeconfig/);
  });

  test.each([
    ['placement=chained', 'placement'],
    ['paths.cniBinDir=bin', 'cniBinDir'],
    ['path.cniBinDir=/bin', 'path'],
    ['pluginConfig.namespaceIsolation=no', 'namespaceIsolation'],
    ['pluginConfig.namespaceIsolaton=false', 'namespaceIsolaton'],
    ['pluginConfig.delegateTimeoutSeconds=0', 'delegateTimeoutSeconds'],
    ['controller.replica=3', 'replica'],
    ['controller.replicas=two', 'replicas'],
    ['controller.hostNetworks={default/data:eth1}', 'hostNetworks'],
    ['agent.hostNetworks={default/data}', 'hostNetworks'],
    ['agent.hostNetworks=default/data:eth1', 'hostNetworks'],
    ['agent.maxUnavailable=0', 'maxUnavailable'],
    ['agent.maxUnavailable=ten%', 'maxUnavailable'],
    ['agent.resources.limit.memory=1Gi', 'limit'],
    ['agent.resources.limits.memory=1GB', 'memory'],
    ['agent.resources.limits.mem=1Gi', 'mem'],
    ['agent.tolerations[0].operator=exists', 'operator'],
    ['agent.nodeSelector.fast=true', 'fast'],
    ['agent.extraEnv[0].value=x', 'name'],
    ['image.repository=registry.example/byway:0.1.0', 'repository'],
    ['paths.stateDir=null', 'stateDir'],
  ])('refuses %s', (value, named) => {
    expect(() => renderChart(['--set', value])).toThrow(new RegExp(`schema[^]*${named}`));
  });

  test('takes values in each of the forms that Byway and Kubernetes do', () => {
    const values = [
      'image.repository=localhost:5000/team/byway',
      'image.tag=0.1.0@sha256:ab12',
      'agent.hostNetworks={data:eth1,infra/vlan.10 : bond0.10\\, infra/b:eth2}',
      'agent.maxUnavailable=2',
      'agent.priorityClassName=',
      'agent.resources.limits.cpu=1',
      'agent.resources.limits.memory=1.5Gi',
      'agent.resources.requests.cpu=null',
      'controller.resources=null',
      'controller.nodeSelector=null',
      'pluginConfig.globalNamespaces=default\\, infra',
    ];
    expect(containerOf(renderChart(values.flatMap((value) => ['--set', value])), 'DaemonSet')).toMatchObject({
      image: 'localhost:5000/team/byway:0.1.0@sha256:ab12',
      args: expect.arrayContaining(['--host-network=infra/vlan.10 : bond0.10, infra/b:eth2']),
      resources: { limits: { cpu: 1, memory: '1.5Gi' } },
    });
  });
});
