import { Annotation, GATEWAY_NAMESPACE } from '../../../src/model/api/names';
import { parseAddress } from '../../../src/model/net/address';
import { readTopology } from '../../../src/proxy/links/topology';
import { Programmer } from '../../../src/proxy/programmer';
import { dataplaneNamed } from '../../../src/proxy/select-dataplane';
import { checkSandbox } from '../../../src/sandbox/check';
import { program } from '../../../src/sandbox/program';
import { BywayNode } from './rig/byway';
import { answer } from './rig/fate';
import { describeEachDataplane } from './rig/matrix';
import { TestService } from './rig/objects';
import { kernelState } from './rig/state';

describeEachDataplane((name) => {
  let node, pod, web, a, b;
  const gateway = (mac) => ({
    attachment: node.secondary.name,
    mac,
    addresses: [parseAddress(node.secondary.servers('IPv4')[3])],
  });

  beforeAll(async () => void (node = await BywayNode.create(name)));
  beforeEach(async () => {
    web = new TestService('IPv4');
    [a, b] = node.secondary.servers('IPv4');
    node.returnGateways = [gateway('020000000001')];
    await node.publish(...web.objects([a]));
    pod = await node.pod();
  });
  afterEach(() => node.reset());

  test('only the section that changes is applied', async () => {
    await node.publish(web.slice([b]));
    expect(pod.bySection).toEqual({
      policy: 'unchanged',
      'return-paths': 'unchanged',
      services: 'difference',
    });
    node.returnGateways.push(gateway('020000000002'));
    await pod.sync();
    expect(pod.bySection).toEqual({
      policy: 'unchanged',
      'return-paths': 'difference',
      services: 'unchanged',
    });
    await pod.sync();
    expect(pod.how).toBe('unchanged');
    expect(await pod.check()).toEqual([]);
  });

  test('a new agent leaves alone the section that is as it wants it', async () => {
    await pod.useDataplane(name);
    await node.publish(web.slice([b]));
    expect(pod.bySection).toEqual({ policy: 'found', 'return-paths': 'found', services: 'whole' });
    expect(await pod.check()).toEqual([]);
  });

  test("a pod's first Service on another network is applied by difference", async () => {
    const other = new TestService('IPv4');
    const [service, slice] = other.objects([a]);
    await pod.attach(node.primary, 'net2');
    await pod.sync();
    service.metadata.annotations = { [Annotation.ServiceNetwork]: node.primary.name };
    await node.publish(service, slice);
    expect(pod.bySection.services).toBe('difference');
    expect(await pod.namespace.sh(`ip route show ${other.address}`)).toContain('dev net2');
    expect(await pod.check()).toEqual([]);
  });

  test('a damaged return path is found and restored', async () => {
    const sound = await kernelState(pod.namespace);
    await pod.namespace.sh(
      name === 'nftables'
        ? 'nft delete table ip byway-return'
        : `${name} -t mangle -F BYWAY-RETURN-PREROUTING`,
    );
    expect(await pod.check()).toEqual([expect.stringContaining('rules were removed or changed')]);
    expect(await pod.repair()).toEqual(['rules']);
    expect(await kernelState(pod.namespace)).toEqual(sound);
  });

  test('a section that fails holds up no other, and is applied whole next time', async () => {
    const dataplane = await dataplaneNamed(name);
    let isFailing = true;
    const programmer = new Programmer({
      ...dataplane,
      apply: (netns, before, wanted) =>
        isFailing && wanted.name === 'return-paths'
          ? Promise.reject(new Error('no memory'))
          : dataplane.apply(netns, before, wanted),
    });
    node.pods = [];
    node.returnGateways = [gateway('020000000002')];
    await node.publish(web.slice([b]));
    node.pods = [pod];
    const inputs = { records: pod.records, links: readTopology(pod.namespace.netns), view: node };
    expect(await program(programmer, pod.locked, inputs)).toMatchObject({
      failures: [new Error('no memory')],
      sections: [{ name: 'policy' }, { name: 'services' }],
    });
    expect(await answer(pod.namespace, web)).toMatchObject({ address: b });
    expect(await pod.check()).toEqual([expect.stringContaining('did not finish')]);

    await pod.namespace.sh(name === 'nftables' ? 'nft delete table ip byway' : `${name} -t nat -F`);
    expect(await programmer.repair(pod.locked)).toEqual(['rules']);
    expect(await answer(pod.namespace, web)).toMatchObject({ address: b });

    isFailing = false;
    expect((await program(programmer, pod.locked, inputs)).bySection).toEqual({
      policy: 'unchanged',
      'return-paths': 'whole',
      services: 'unchanged',
    });
    expect(await pod.check()).toEqual([]);
  });

  test('a pod that is intact but behind its view is outdated, and not broken', async () => {
    node.returnGateways = [gateway('020000000002')];
    const { netns, store } = pod.locked;
    expect(await checkSandbox(netns, store, pod.records, node.snapshot)).toMatchObject({
      broken: [],
      outdated: ['return-paths'],
    });
  });
});

test("a removal of the former data plane's rules that fails is tried again", async () => {
  const node = await BywayNode.create('nftables');
  await node.publish(...new TestService('IPv4').objects(node.secondary.servers('IPv4')));
  const pod = await node.pod();
  await pod.useDataplane('iptables-nft');
  jest.spyOn(await dataplaneNamed('nftables'), 'apply').mockRejectedValueOnce(new Error('no memory'));
  await expect(pod.sync()).rejects.toThrow('no memory');
  expect(await pod.namespace.sh('nft list tables')).toContain('byway');
  await pod.sync();
  expect(await pod.namespace.sh('nft list tables')).not.toContain('byway');
  await node.reset();
});

test('a gateway passes CHECK while the snapshot is lost', async () => {
  const node = await BywayNode.create('nftables');
  const pod = await node.pod(GATEWAY_NAMESPACE);
  const { netns, store } = pod.locked;
  expect(await pod.namespace.sh('nft list tables')).toContain('byway');
  const lost = { ...node.snapshot, node: undefined };
  expect((await checkSandbox(netns, store, pod.records, lost)).broken).toEqual([]);
  await pod.namespace.nft('flush ruleset');
  expect((await checkSandbox(netns, store, pod.records, lost)).broken).toHaveLength(1);
  await node.reset();
});
