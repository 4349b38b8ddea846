import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../../src/kube/client';
import { LeaderElector } from '../../../src/kube/leader-elector';
import { EventRecorder } from '../../../src/kube/events';
import { Informer } from '../../../src/kube/informer';
import { untilAborted } from '../../../src/kube/loops';
import { Resources } from '../../../src/kube/resources';
import { describeError } from '../../../src/model/errors';
import { attempt, run } from '../../lab/command';
import { startControlPlane } from '../../lab/control-plane';
import { Pki } from '../../lab/pki';
import { background, testDaemon } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { startForwardProxy } from '../../support/forward-proxy';

const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
const named = (name) => ({ namespace: 'default', name });

let api, daemon, client;
const stops = [];
beforeAll(async () => {
  api = await startControlPlane();
  daemon = await testDaemon(api.kubeconfig);
  client = daemon.client;
});
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));
afterAll(() => api?.stop());

async function inform(options) {
  const informer = new Informer(daemon, options);
  stops.push(background((signal) => informer.run(signal)));
  await informer.synced;
  return informer;
}

describe('the connection', () => {
  const NAMESPACE = { name: 'default' };
  let serial = 0;
  function kubeconfigWith(cluster) {
    const config = JSON.parse(readFileSync(api.kubeconfig, 'utf8'));
    Object.assign(config.clusters[0].cluster, cluster);
    const file = join(api.pki.directory, `changed-${++serial}.kubeconfig`);
    writeFileSync(file, JSON.stringify(config));
    return file;
  }
  const outcomeOf = (kubeconfig, env = {}) =>
    connect({ kubeconfig }, env)
      .then((other) => other.get(Resources.namespaces, NAMESPACE))
      .then(({ metadata }) => metadata.name, describeError);
  const trusting = (file) => ({ 'certificate-authority-data': undefined, 'certificate-authority': file });

  /** The cluster's authority as an intermediate of a root that nobody is given, and another such intermediate. */
  let intermediate, sibling;
  beforeAll(async () => {
    const corporate = new Pki(mkdtempSync(join(api.pki.directory, 'corporate-')));
    const { cert, key } = corporate.authority;
    const request = (...args) => run(['openssl', 'req', '-x509', '-nodes', '-days', '1', ...args]);
    await request('-subj', '/CN=root', '-newkey', 'ed25519', '-keyout', key, '-out', cert);
    const issue = async (name, ...keyArguments) => {
      const file = corporate.files(name).cert;
      await request('-subj', '/CN=byway-lab', '-CA', cert, '-CAkey', key, '-out', file, ...keyArguments);
      return file;
    };
    intermediate = await issue('intermediate', '-key', api.pki.authority.key);
    sibling = await issue('sibling', '-newkey', 'ed25519', '-keyout', corporate.files('sibling').key);
  });

  test('trusts a ca.crt that holds only an intermediate, as kubectl does, and no other under its root', async () => {
    const kubectl = (kubeconfig) => attempt(['kubectl', '--kubeconfig', kubeconfig, 'get', '--raw=/version']);
    const [right, wrong] = [intermediate, sibling].map((file) => kubeconfigWith(trusting(file)));
    expect([(await kubectl(right)).code, (await kubectl(wrong)).code]).toEqual([0, 1]);
    expect(await outcomeOf(right)).toBe('default');
    expect(await outcomeOf(wrong)).toMatch(/is out of reach: .*certificate/);
  });

  describe.each(['http', 'https', 'socks5'])('through a %s proxy', (scheme) => {
    const behindProxy = { server: 'https://api.invalid:6443', 'tls-server-name': 'kubernetes.default.svc' };
    let proxy, url;
    beforeEach(async () => {
      const { cert, key } = await api.pki.issue('proxy', '/CN=proxy', ['IP:127.0.0.1']);
      const { server } = JSON.parse(readFileSync(api.kubeconfig, 'utf8')).clusters[0].cluster;
      const certificate = { cert: readFileSync(cert), key: readFileSync(key) };
      proxy = await startForwardProxy(new URL(server).port, scheme, certificate);
      url = proxy.url.replace('//', '//me:p%40ss@');
    });
    afterEach(() => proxy.stop());

    test("HTTPS_PROXY's one tunnel carries many requests, and outlives the first one's signal", async () => {
      const kubeconfig = kubeconfigWith({ ...behindProxy, ...trusting(intermediate) });
      const other = await connect({ kubeconfig }, { HTTPS_PROXY: url });
      const stop = new AbortController();
      const { metadata } = await other.create(CONFIG_MAPS, { metadata: named(scheme) }, stop.signal);
      stop.abort();
      expect((await other.get(CONFIG_MAPS, named(scheme))).metadata.uid).toBe(metadata.uid);
      expect(proxy.asked).toEqual([{ target: 'api.invalid:6443', credentials: 'me:p@ss' }]);
    });

    test("the kubeconfig's proxy-url carries a watch", async () => {
      const other = await testDaemon(kubeconfigWith({ ...behindProxy, 'proxy-url': url }));
      const name = `watched-${scheme}`;
      const events = [];
      const { metadata } = await client.create(CONFIG_MAPS, { metadata: named(name) });
      const options = {
        fieldSelector: `metadata.name=${name}`,
        resourceVersion: metadata.resourceVersion,
        timeoutSeconds: 60,
        idleTimeoutMs: 60_000,
      };
      const stop = new AbortController();
      const watch = other.client
        .watch(CONFIG_MAPS, options, ({ type }) => events.push(type), stop.signal)
        .catch(() => {});
      await client.delete(CONFIG_MAPS, named(name));
      await eventually(() => events.includes('DELETED'));
      stop.abort();
      await watch;
      expect(proxy.asked).toHaveLength(1);
    });

    test("the server's certificate must still be for its name", async () => {
      expect(await outcomeOf(kubeconfigWith({ server: behindProxy.server }), { HTTPS_PROXY: url })).toContain(
        "Host: api.invalid. is not in the cert's altnames",
      );
    });

    if (scheme === 'http') {
      test('an IPv6 server is asked for in brackets, and its certificate must be for that address', async () => {
        const env = { HTTPS_PROXY: url };
        const server = 'https://[2001:db8::1]';
        expect(await outcomeOf(kubeconfigWith({ ...behindProxy, server }), env)).toBe('default');
        expect(await outcomeOf(kubeconfigWith({ server }), env)).toContain('IP: 2001:db8::1 is not in');
        expect(proxy.asked[0].target).toBe('[2001:db8::1]:443');
      });
    }
    if (scheme === 'https') {
      test("a proxy whose certificate isn't trusted is told nothing", async () => {
        const kubeconfig = kubeconfigWith({ ...behindProxy, ...trusting(sibling) });
        expect(await outcomeOf(kubeconfig, { HTTPS_PROXY: url })).toMatch(/from HTTPS_PROXY: .*certificate/);
        expect(proxy.asked).toEqual([]);
      });
    }
  });
});

describe('the client', () => {
  test('writes with preconditions', async () => {
    const name = named('verbs');
    const created = await client.create(CONFIG_MAPS, { metadata: name, data: { a: 'é' } });
    await expect(client.create(CONFIG_MAPS, { metadata: name })).rejects.toMatchObject({
      reason: 'AlreadyExists',
    });
    await client.replace(CONFIG_MAPS, { ...created, data: { a: 'é', b: '2' } });
    await expect(client.replace(CONFIG_MAPS, created)).rejects.toMatchObject({ reason: 'Conflict' });
    await client.patch(CONFIG_MAPS, name, { data: { c: '3' } });
    await client.apply(CONFIG_MAPS, { metadata: name, data: { b: 'taken' } });
    expect((await client.get(CONFIG_MAPS, name)).data).toEqual({ a: 'é', b: 'taken', c: '3' });
    await expect(client.delete(CONFIG_MAPS, { ...name, uid: 'another' })).rejects.toMatchObject({
      code: 409,
    });
    await client.delete(CONFIG_MAPS, { ...name, uid: created.metadata.uid });
    await client.delete(CONFIG_MAPS, name);
    expect(await client.get(CONFIG_MAPS, name)).toBeUndefined();
  });

  test('lists past one page', async () => {
    const names = Array.from({ length: 260 }, (_, index) => `paged-${index}`);
    for (const name of names)
      await client.create(CONFIG_MAPS, { metadata: { ...named(name), labels: { paged: 'yes' } } });
    const listed = await client.list(CONFIG_MAPS, { labelSelector: 'paged' });
    expect(listed.map(({ metadata }) => metadata.name)).toEqual(names.sort());
  });

  test('explains a missing CRD, missing rights and rejected credentials', async () => {
    await expect(client.get(Resources.attachments, named('a'))).rejects.toThrow(
      'cannot get NetworkAttachmentDefinition default/a: the cluster lacks this resource; install its CustomResourceDefinition',
    );
    await api.request('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'nobody' } });
    const kubeconfig = await api.kubeconfigFor('default', 'nobody');
    const listPods = async () => (await testDaemon(kubeconfig)).client.list(Resources.pods);
    await expect(listPods()).rejects.toThrow(
      /^cannot list pods: pods is forbidden: User ".*:nobody" cannot list/,
    );
    writeFileSync(
      kubeconfig,
      readFileSync(kubeconfig, 'utf8').replace(/"token": ?"[^"]+"/, '"token":"expired"'),
    );
    await expect(listPods()).rejects.toThrow('cannot list pods: the cluster rejected the credentials');
  });
});

describe('an informer', () => {
  test('sees an object enter and leave its selector, and can do without all but metadata', async () => {
    const trim = ({ metadata, data }) => ({ labels: metadata.labels, data });
    await client.create(CONFIG_MAPS, {
      metadata: { ...named('listed'), labels: { seen: '1' } },
      data: { a: '1' },
    });
    const informer = await inform({ resource: CONFIG_MAPS, labelSelector: 'seen', metadataOnly: true, trim });
    expect(informer.values()).toEqual([{ labels: { seen: '1' } }]);
    await client.create(CONFIG_MAPS, {
      metadata: { ...named('watched'), labels: { seen: '2' } },
      data: { a: '1' },
    });
    await client.patch(CONFIG_MAPS, named('listed'), { metadata: { labels: null } });
    await eventually(() => expect(informer.values()).toEqual([{ labels: { seen: '2' } }]));
  });

  test('of an optional resource is synced and empty until its CRD comes, and after it goes', async () => {
    const informer = await inform({
      resource: Resources.podNetworks,
      optional: true,
      trim: ({ spec }) => spec,
    });
    expect(informer.size).toBe(0);
    await api.kubectl(['apply', '-f', join(__dirname, '../../../conf/crds')]);
    await eventually(() =>
      client.create(Resources.podNetworks, { metadata: { name: 'n' }, spec: { attachments: ['a/b'] } }),
    );
    await eventually(() => expect(informer.get('n')).toEqual({ attachments: ['a/b'] }));
    await client.delete(Resources.definitions, { name: 'podnetworks.byway.dev' });
    await eventually(() => informer.size === 0);
  });
});

test('one problem is one Event, however often and by whomever it is reported', async () => {
  const object = { ...named(`${'x'.repeat(199)}-${'y'.repeat(53)}`), uid: 'first' };
  const problem = { reason: 'Wrong', cause: 'It is wrong', cure: 'Mend it' };
  const recorders = [new EventRecorder(daemon, 'one'), new EventRecorder(daemon, 'two')];
  for (const recorder of [...recorders, ...recorders]) await recorder.warn(Resources.pods, object, problem);
  await recorders[0].warn(Resources.pods, { ...object, uid: 'second' }, problem);
  await recorders[0].warn(Resources.pods, { namespace: 'deleted', name: 'p', uid: 'third' }, problem);
  const events = await client.list(Resources.events, { namespace: 'default', fieldSelector: 'reason=Wrong' });
  expect(
    events.map(({ involvedObject, message, count }) => `${involvedObject.uid} ${message} ${count}`).sort(),
  ).toEqual(['first It is wrong. Mend it. 1', 'second It is wrong. Mend it. 1']);
});

test('an attempt that fails for another cause changes its Event', async () => {
  const object = { ...named('retried'), uid: 'retried' };
  const recorder = new EventRecorder(daemon, 'one');
  for (const cause of ['It timed out', 'It is missing'])
    await recorder.warnAgain(Resources.pods, object, {
      reason: 'Failed',
      cause,
      cure: 'Mend it',
      dedupKey: '',
    });
  const events = await client.list(Resources.events, {
    namespace: 'default',
    fieldSelector: 'reason=Failed',
  });
  expect(events.map(({ message }) => message)).toEqual(['It is missing. Mend it.']);
});

describe('an elector', () => {
  const patient = { leaseSeconds: 600, renewDeadlineMs: 500_000, retryMs: 100 };
  function campaign(name, identity, history, timing = patient) {
    const lead = async (term) => {
      history.push(`${identity} leads`);
      await untilAborted(term);
      history.push(`${identity} ends`);
    };
    const stop = background((signal) =>
      new LeaderElector(daemon, { lease: named(name), identity, timing }).run(lead, signal),
    );
    stops.push(stop);
    return stop;
  }

  test('hands over on release, and no two terms overlap', async () => {
    const history = [];
    const rivals = Object.fromEntries(
      ['a', 'b', 'c'].map((identity) => [identity, campaign('rivals', identity, history)]),
    );
    for (const length of [1, 3, 5]) {
      await eventually(() => history.length >= length);
      await rivals[history[length - 1][0]]();
    }
    expect(history.join()).toMatch(/^((.) leads,\2 ends,?){3}$/);
  });

  test("waits out a dead holder's Lease on its own clock, whatever time that wrote", async () => {
    const history = [];
    const spec = {
      holderIdentity: 'dead',
      leaseDurationSeconds: 1,
      renewTime: '2000-01-01T00:00:00.000000Z',
    };
    await client.create(Resources.leases, { metadata: named('dead'), spec });
    const startedAtMs = performance.now();
    campaign('dead', 'a', history);
    await eventually(() => history.length === 1, { intervalMs: 10 });
    expect(performance.now() - startedAtMs).toBeGreaterThan(1000);
  });

  test('steps down when its Lease is taken, and leaves that holder alone', async () => {
    const history = [];
    const stop = campaign('taken', 'a', history);
    await eventually(() => history.length === 1);
    await client.patch(Resources.leases, named('taken'), { spec: { holderIdentity: 'other' } });
    await eventually(() => history.length === 2);
    await stop();
    expect((await client.get(Resources.leases, named('taken'))).spec.holderIdentity).toBe('other');
  });

  test('steps down while the API server hangs, and leads again after', async () => {
    const history = [];
    campaign('hung', 'a', history, { ...patient, renewDeadlineMs: 2000 });
    await eventually(() => history.length === 1);
    await api.apiServer.signal('STOP');
    try {
      await eventually(() => history.at(-1) === 'a ends');
    } finally {
      await api.apiServer.signal('CONT');
    }
    await eventually(() => history.at(-1) === 'a leads');
  });
});
