import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { CHART, GENERATED, renderChart } from '../../../build/chart';
import { IMAGE_NAME } from '../../../build/container-image';
import { EXECUTABLE, ROOT } from '../../../build/paths';
import { version } from '../../../package.json';
import { mayAttach, parseAllowedNamespaces } from '../../../src/model/npwg/attachment-access';
import { Annotation } from '../../../src/model/api/names';
import { parseNetworksAnnotation } from '../../../src/model/npwg/networks-annotation';
import { attempt, run } from '../../lab/command';
import { startControlPlane } from '../../lab/control-plane';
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
  const objects = readdirSync(directory).flatMap((file) =>
    objectsIn(readFileSync(join(directory, file), 'utf8')),
  );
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

describeWithTool('helm', 'the chart', () => {
  let api;
  beforeAll(async () => void (api = await startControlPlane({ mutatingPolicies: true })));
  afterAll(() => api?.stop());

  test.each(Object.entries(GENERATED))('agrees with %s, which `npm run manifest` writes', (file, args) => {
    expect(readFileSync(join(ROOT, file), 'utf8')).toBe(renderChart(args));
  });

  test('installs with Helm, and upgrades to every preset and to the uninstaller', async () => {
    const helm = (...args) =>
      run(['helm', ...args, 'byway', CHART, '-n', 'kube-system'], {
        env: { KUBECONFIG: api.kubeconfig, HOME: api.directory },
      });
    const agentArgs = async () =>
      (await api.get('/apis/apps/v1/namespaces/byway-system/daemonsets/byway-agent')).spec.template.spec
        .containers[0].args;
    const policies = () =>
      api.kubectl(['get', 'mutatingadmissionpolicies,mutatingadmissionpolicybindings', '-o', 'name']);
    await helm('install');
    expect((await policies()).match(/byway-hide-primary/g)).toHaveLength(4);
    expect(await api.kubectl(['get', 'crds', '-o', 'name'])).toContain('podnetworks.byway.dev');
    for (const name of readdirSync(join(CHART, 'presets'))) {
      const preset = join(CHART, 'presets', name);
      await helm('upgrade', '-f', preset);
      expect(await agentArgs()).toContain(
        `--cni-bin-dir=${parse(readFileSync(preset, 'utf8')).paths.cniBinDir}`,
      );
    }
    await helm('upgrade', '--reuse-values', '--set', 'uninstall=true');
    expect((await agentArgs())[0]).toBe('uninstall');
    expect(await policies()).toBe('');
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
  ])('refuses %s', (value, named) => {
    expect(() => renderChart(['--set', value])).toThrow(new RegExp(`schema[^]*${named}`));
  });
});
