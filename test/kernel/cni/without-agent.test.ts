import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../../build/paths';
import { attachmentPath, networkPath } from '../../../src/state/snapshot';
import { useCniHost } from '../../support/cni-node';
import { withWhereabouts } from '../../support/whereabouts';

const newNode = useCniHost();
const as = (namespace, name = 'client') => ({
  CNI_ARGS: `K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${name}`,
});

test('the snapshot says who may attach', async () => {
  const node = newNode().define('infra/data', undefined, { allowedNamespaces: ['a'], balancers: ['edge'] });
  const add = async (env) => (await (await node.sandbox('infra/data')).call('ADD', {}, env)).answer;
  for (const env of [as('b'), as('b', 'edge-0a1b2c'), as('byway-gateways', 'other-0a1b2c')])
    expect(await add(env)).toMatchObject({
      code: 102,
      msg: expect.stringContaining('agent is not answering'),
    });
  expect((await add(as('b'))).msg).toMatch(/: kubectl annotate .* byway.dev\/allowed-namespaces=a,b$/);
  expect(node.leftovers()).toEqual([]);
  for (const env of [as('infra'), as('a'), as('byway-gateways', 'edge-0a1b2c')])
    expect(await add(env)).toHaveProperty('ips');
});

test('a snapshot of the first release admits only the own namespace', async () => {
  const node = newNode();
  cpSync(join(ROOT, 'test/fixtures/state-v1/snapshot'), node.layout.snapshot, { recursive: true });
  const path = attachmentPath(node.layout, 'shop/data');
  const config = JSON.stringify({ cniVersion: '1.0.0', ...node.macvlan });
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), config }));
  const pod = await node.sandbox('shop/data');
  expect((await pod.call('ADD', {}, as('other'))).answer.code).toBe(102);
  expect(await pod.call('ADD', {}, as('shop'))).toMatchObject({ code: 0 });
});

test('whereabouts, however it is written, waits for the agent, and other attachments do not', async () => {
  const node = newNode();
  const { ipam, ...link } = withWhereabouts(node);
  const { type, ...range } = ipam;
  const file = { cniVersion: '1.0.0', name: 'filed', ...link, ipam };
  writeFileSync(join(node.directory, 'filed.conf'), JSON.stringify(file));
  node
    .define('data')
    .define('plain', [{ ...link, ipam }])
    .define('second', [node.macvlan, { type: 'tuning', ipam }])
    .define('capitals', [{ ...link, IPAM: { ...range, Type: type } }])
    .define('nested', [{ ...link, delegate: { ipam } }])
    .define('filed', '');
  for (const networks of ['plain', 'data,plain', 'second', 'capitals', 'nested', 'filed']) {
    const pod = await node.sandbox(networks);
    expect((await pod.call('ADD', { confDir: node.directory })).answer).toMatchObject({
      code: 11,
      msg: expect.stringMatching(/uses whereabouts.*is not answering$/),
    });
    expect(await pod.links()).toEqual({});
  }
  expect([node.calls(), node.leftovers()]).toEqual([[], []]);
  await node.pod('data');
});

test('a pod does not start without its Services because their file was lost', async () => {
  const node = newNode().define('data', undefined, { hasNetworkFile: true }).publish('data');
  rmSync(networkPath(node.layout, 'default/data'));
  const pod = await node.sandbox('data');
  expect((await pod.call('ADD')).answer).toMatchObject({
    code: 11,
    msg: expect.stringContaining('Services of'),
  });
  expect(node.leftovers()).toEqual([]);
  node.publish('data');
  expect(await pod.call('ADD')).toMatchObject({ code: 0 });
  expect(await pod.programmed()).toEqual({ rules: true, route: true });
});

test('a misspelt key is logged, and fails no pod', async () => {
  const node = newNode().define('data');
  for (const networks of ['data', ''])
    expect(await (await node.sandbox(networks)).call('ADD', { namespaceIsolaton: false })).toMatchObject({
      code: 0,
    });
  const warning = { level: 'warn', msg: expect.stringContaining('did you mean "namespaceIsolation"?') };
  expect(node.log()).toMatchObject([warning, warning]);
});
