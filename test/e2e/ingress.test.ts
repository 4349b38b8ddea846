import { join } from 'node:path';
import { buildImage, IMAGE_ARCHIVE } from '../../build/container-image';
import { EXECUTABLE, ROOT } from '../../build/paths';
import { Annotation, Label } from '../../src/model/api/names';
import { attempt } from '../lab/command';
import {
  backend,
  HTTP_PORTS,
  HTTP_TOOL,
  importTraefik,
  ingress,
  ingressAccess,
  serveHttp,
  startHttpLoad,
  tlsSecret,
  TRAEFIK_IMAGE,
} from '../lab/ingress';
import { pod, policy, service, userSlice } from '../lab/manifests';
import { Tenant } from '../lab/tenant';
import { useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { describeWithTool } from '../support/tools';

const { cluster, byway, newTenant } = useCluster();
const shop = new Tenant(cluster, 'shop');

/** Those of the example. */
const [CLASS, NETWORK, CLIENT] = ['vlan30', 'shop/vlan30', '198.18.30.2'];
const example = (name) => join(ROOT, 'conf/examples', `${name}.yaml`);
const SLOW = { timeoutMs: 90_000 };
const PORTS = [
  { name: 'http', port: 80, targetPort: HTTP_PORTS.plain },
  { name: 'grpc', port: 81, targetPort: HTTP_PORTS.grpc, appProtocol: 'kubernetes.io/h2c' },
];

let host, address, rival, rivalAddress;
const pods = {};
const servers = [];

const cli = async (...args) => attempt([EXECUTABLE, ...args, '--kubeconfig', cluster.kubeconfig]);
const served = (name, spec = {}, annotations = {}) =>
  service(name, { network: NETWORK, annotations, spec: { ports: PORTS, ...spec } });

function addressOf(tenant, name) {
  const path = `/apis/networking.k8s.io/v1/namespaces/${tenant.namespace}/ingresses/${name}`;
  return eventually(async () => (await cluster.get(path)).status.loadBalancer.ingress[0].ip, SLOW);
}

/** The answer's JSON, or else its status. */
async function get(url, at = address) {
  const output = await host.run([
    'curl',
    '-sSkm',
    '3',
    '--connect-to',
    `::${at}:`,
    '-w',
    '\n%{http_code} %{http_version}',
    url,
  ]);
  const [status, version] = output.split('\n').at(-1).split(' ');
  return status === '200' ? { ...JSON.parse(output.split('\n')[0]), version } : { name: status };
}

/** Waits until both proxies give these answers, by URL. */
function untilAnswers(expected, at = address) {
  return eventually(async () => {
    for (let round = 0; round < 4; round++) {
      const names = await Promise.all(
        Object.keys(expected).map(async (url) => [url, (await get(url, at)).name]),
      );
      expect(Object.fromEntries(names)).toEqual(expected);
    }
  }, SLOW);
}

async function subjectAt(at, name) {
  const { stderr } = await host.attempt([
    'curl',
    '-vsko/dev/null',
    '--connect-to',
    `::${at}:`,
    `https://${name}/`,
  ]);
  return /subject: CN=(.*)/.exec(stderr)[1];
}

async function addBackends(tenant, ...names) {
  await tenant.apply(...names.map((name) => pod(name, { app: name, networks: NETWORK })));
  for (const name of names) {
    pods[name] = await tenant.pod(name);
    servers.push(await serveHttp(pods[name], name));
  }
}

describeWithTool('traefik', 'Ingresses', () => {
  beforeAll(async () => {
    [host, rival] = await Promise.all([
      cluster.addHost('ingress-client', [`${CLIENT}/24`]),
      newTenant('rival'),
      ingressAccess(cluster, 'apply'),
      buildImage().then(() => cluster.importImage(IMAGE_ARCHIVE)),
      importTraefik(cluster),
    ]);
    await byway.controller.run(['--ingress-image', TRAEFIK_IMAGE]);
    await cluster.kubectl(['apply', '-f', example('ingress')]);
    await shop.kubectl(
      'annotate',
      'network-attachment-definitions',
      CLASS,
      `${Annotation.AllowedNamespaces}=*`,
    );
    await Promise.all([addBackends(shop, 'a', 'b'), addBackends(rival, 'theirs')]);
    await shop.apply(served('a'), served('b', { selector: undefined }, { [Annotation.Selector]: 'app=b' }));
    await rival.apply(
      served('theirs'),
      await tlsSecret('site', 'rival', ['same.example']),
      ingress('same', CLASS, ['same.example / Prefix theirs'], { tls: [{ secretName: 'site' }] }),
    );
    [address, rivalAddress] = await Promise.all([addressOf(shop, 'shop'), addressOf(rival, 'same')]);
  }, 400_000);

  afterAll(async () => {
    await Promise.all(servers.map((each) => each.stop()));
    await byway.controller.run();
    await ingressAccess(cluster, 'delete');
    await shop.remove();
    await cluster.kubectl(['delete', '--wait=false', '-f', example('ingress')]);
    await cluster.kubectl(['delete', '--wait=false', 'loadbalancer', '--all']);
    await host?.kill();
  });

  test('the example answers at the address in its status, from two proxies on two nodes', async () => {
    await shop.pods('shop', 2);
    await eventually(async () => {
      expect(await host.run(['curl', '-sSm', '3', '-H', 'Host: shop.example', `http://${address}/`])).toMatch(
        /^shop-/,
      );
      const { items } = await shop.get(`pods?labelSelector=${Label.IngressProxy}`);
      expect(items.map(({ spec }) => spec.nodeName).sort()).toEqual(['n1', 'n2']);
    });
  });

  test('hosts, wildcards, path types and a default backend take requests in the order of the Ingress API', async () => {
    await shop.apply(
      ingress('wild', CLASS, [
        '*.site.example /a/long/path Prefix b',
        '*.site.example / Prefix b',
        '- /any Prefix b',
      ]),
      ingress(
        'paths',
        CLASS,
        [
          'www.site.example /a Prefix a',
          'www.site.example /a Exact b',
          'www.site.example /a/b Exact b',
          'www.site.example /a/gone Prefix gone',
          'own.example /img ImplementationSpecific b',
        ],
        { defaultBackend: backend('a') },
      ),
    );
    await untilAnswers({
      'http://www.site.example/a': 'b',
      'http://www.site.example/a/': 'a',
      'http://www.site.example/a/b': 'b',
      'http://www.site.example/a/b/c': 'a',
      'http://www.site.example/a/long/path': 'a',
      'http://www.site.example/a/gone': '503',
      'http://other.site.example/a': 'b',
      'http://deep.other.site.example/': 'a',
      'http://own.example/img/1': 'b',
      'http://own.example/imgs': 'a',
      'http://unknown.example/any/1': 'b',
      'http://unknown.example/': 'a',
    });
    await shop.kubectl('delete', 'ingress', 'wild', 'paths');
    await untilAnswers({ 'http://www.site.example/a': '404' });
  });

  test("each kind of Service is reached by its own network, and hears the client's address", async () => {
    const slice = {
      ...userSlice('listed', [await pods.a.address()]),
      ports: [{ name: 'http', port: HTTP_PORTS.plain }],
    };
    const ordinary = { ...served('a'), metadata: { name: 'ordinary' } };
    const kinds = ['a', 'b', 'headless', 'listed', 'ordinary'];
    await shop.apply(
      served('headless', { clusterIP: 'None', selector: { app: 'a' } }),
      served('listed', { selector: undefined }),
      slice,
      ordinary,
      ingress(
        'kinds',
        CLASS,
        kinds.map((name) => `kinds.example /${name} Prefix ${name}`),
      ),
    );
    await untilAnswers(
      Object.fromEntries(kinds.map((name) => [`http://kinds.example/${name}`, name === 'b' ? 'b' : 'a'])),
    );
    for (const name of kinds) {
      const target = pods[name === 'b' ? 'b' : 'a'];
      const expected = name === 'ordinary' ? target.object.status.podIP : await target.address();
      for (let round = 0; round < 6; round++)
        expect(await get(`http://kinds.example/${name}`)).toMatchObject({
          address: expected,
          client: CLIENT,
        });
    }
  });

  test('two tenants with one host name keep their own routes and certificates, which renew', async () => {
    const tls = [{ secretName: 'missing' }, { secretName: 'site', hosts: ['same.example'] }];
    await shop.apply(
      await tlsSecret('site', 'first', ['same.example']),
      ingress('same', CLASS, ['same.example / Prefix a', 'same.example /echo.Echo Prefix a:grpc'], { tls }),
    );
    await untilAnswers({ 'https://same.example/': 'a' });
    await untilAnswers({ 'https://same.example/': 'theirs', 'http://kinds.example/a': '404' }, rivalAddress);
    expect([await subjectAt(address, 'same.example'), await subjectAt(rivalAddress, 'same.example')]).toEqual(
      ['first', 'rival'],
    );

    await shop.apply(await tlsSecret('site', 'second', ['same.example']));
    await eventually(async () => (await subjectAt(address, 'same.example')) === 'second');
    expect(await subjectAt(rivalAddress, 'same.example')).toBe('rival');
  });

  test('HTTP/2, gRPC and WebSocket pass', async () => {
    const tool = async (kind, scheme) =>
      JSON.parse(
        await host.run([...HTTP_TOOL, kind, `${scheme}://${address}/`, 'same.example'], {
          timeoutMs: 10_000,
        }),
      );
    expect(await get('https://same.example/')).toMatchObject({ version: '2' });
    for (const scheme of ['http', 'https'])
      expect(await tool('grpc', scheme)).toEqual({ echoes: ['one', 'two'], status: '0' });
    expect(await tool('websocket', 'http')).toEqual({ status: 101, echo: 'hi' });
  });

  test('status and explain follow an Ingress to its backends, and say where it breaks', async () => {
    await eventually(async () => {
      const { stdout } = await cli('explain', 'ingress/shop', '-n', 'shop');
      expect(stdout).toMatch(
        /claim .*Bound[^]*balancer vlan30-1[^]*proxies byway-ingress-vlan30-[^]*shop:80, by network shop\/vlan30[^]*:8080 +shop-/,
      );
      expect(stdout).not.toContain('✗');
    });
    const { stdout } = await cli('status', '-n', 'shop');
    expect(stdout).toMatch(new RegExp(`^shop +shop.example +${address} +\\S+ +2/2 +shop:80 +Ready$`, 'm'));
    const broken = (await cli('explain', 'ingress/shop/same')).stdout;
    expect(broken).toContain('Broken at step "Certificates": SecretNotFound.');
    expect((await cli('explain', 'ingress/shop/kinds')).stdout).toContain('WrongTargetPort: Service a: ');
    expect(await shop.kubectl('get', 'events')).not.toContain('FamilyNotOn');
  });

  test('explain names the endpoint of a headless Service that the proxies have no route to', async () => {
    await shop.apply(
      served('far', { clusterIP: 'None', selector: undefined }),
      { ...userSlice('far', ['198.51.100.5']), ports: [{ name: 'http', port: HTTP_PORTS.plain }] },
      ingress('far', CLASS, ['far.example / Prefix far']),
    );
    await untilAnswers({ 'http://far.example/': '503' });
    await eventually(async () =>
      expect((await cli('explain', 'ingress/shop/far')).stdout).toMatch(
        /BackendNotRouted: .* 198\.51\.100\.5/,
      ),
    );
    await shop.kubectl('delete', 'ingress', 'far');
  });

  test('a policy applies to the proxies', async () => {
    const admitting = (matchExpressions) =>
      policy('b', {
        app: 'b',
        network: NETWORK,
        ingress: [{ from: [{ podSelector: { matchExpressions } }] }],
      });
    await shop.apply(admitting([{ key: 'app', operator: 'Exists' }]));
    await eventually(async () =>
      expect((await cli('explain', 'ingress/shop/kinds')).stdout).toMatch(/Broken at step "Services"/),
    );
    // Established connections go on, so only a new one shows it.
    await Promise.all(servers.splice(0).map((each) => each.stop()));
    servers.push(await serveHttp(pods.b, 'b'));
    await eventually(() => expect(get('http://kinds.example/b')).rejects.toThrow('timed out'));
    await shop.apply(admitting([{ key: Label.IngressProxy, operator: 'Exists' }]));
    await untilAnswers({ 'http://kinds.example/b': 'b' });
  });

  test('rolling the backends and the proxies loses no request', async () => {
    const proxies = async () =>
      (await shop.get(`pods?labelSelector=${Label.IngressProxy}`)).items.map(({ metadata }) => metadata.name);
    const before = await proxies();
    const stop = await startHttpLoad(host, `http://${address}/`, 'shop.example');
    await shop.kubectl('rollout', 'restart', 'deployment');
    await eventually(async () => (await proxies()).every((name) => !before.includes(name)), SLOW);
    const { answers, failures } = await stop();
    expect(failures).toEqual([]);
    expect(Object.keys(answers)).toHaveLength(4);
  }, 180_000);

  test('the Gateway API example answers behind its claim', async () => {
    await cluster.apply(gatewayDefinitions());
    await cluster.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
    await cluster.kubectl(['apply', '-f', example('gateway-api')]);
    try {
      await eventually(async () => {
        const { status } = await cluster.get(
          '/apis/gateway.networking.k8s.io/v1/namespaces/shop/gateways/shop',
        );
        const url = `http://${status.addresses[0].value}/`;
        expect(await host.run(['curl', '-sSm', '3', '-H', 'Host: shop.example', url])).toMatch(/^shop-/);
      }, SLOW);
    } finally {
      await cluster.kubectl(['delete', '--wait=false', '-f', example('gateway-api')]);
    }
  });
});

/** Gateway API's kinds without their schemas, which no registry of the set-up has. */
function gatewayDefinitions() {
  const plurals = {
    GatewayClass: 'gatewayclasses',
    Gateway: 'gateways',
    HTTPRoute: 'httproutes',
    GRPCRoute: 'grpcroutes',
    TLSRoute: 'tlsroutes',
    ReferenceGrant: 'referencegrants',
    BackendTLSPolicy: 'backendtlspolicies',
  };
  const group = 'gateway.networking.k8s.io';
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return Object.entries(plurals).map(([kind, plural]) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' },
    },
    spec: {
      group,
      names: { kind, plural },
      scope: kind === 'GatewayClass' ? 'Cluster' : 'Namespaced',
      versions: ['v1', 'v1beta1'].map((name) => ({
        name,
        served: true,
        storage: name === 'v1',
        schema,
        subresources: { status: {} },
      })),
    },
  }));
}
