import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { parseAddress } from '../../../src/model/net/address';
import { addressKeyOf, writeAddressRecord } from '../../../src/state/address-records';
import { useCniHost } from '../../support/cni-node';

const newNode = useCniHost();

test('under Multus the installed IPAM finds a state directory of its own, and stays until its last DEL', async () => {
  const node = newNode();
  const [bin, conf] = ['bin', 'net.d'].map((name) => join(node.directory, name));
  mkdirSync(conf);
  writeFileSync(join(conf, '00-multus.conf'), '{"cniVersion": "1.0.0", "name": "multus", "type": "multus"}');
  const byway = (...args) =>
    node.site.attempt([EXECUTABLE, ...args, '--cni-bin-dir', bin, '--cni-conf-dir', conf]);
  const ownState = ['--state-dir', node.stateDir];
  expect(await byway('install', ...ownState)).toMatchObject({ code: 0, stderr: '' });

  // An earlier sandbox's record stands in for the agent.
  const addresses = [{ networkName: '', address: parseAddress('192.0.2.7'), prefixLength: 24 }];
  writeAddressRecord(node.layout, addressKeyOf('shop', 'u1', 'net1'), {
    uid: 'u1',
    ifname: 'net1',
    addresses,
  });
  const config = {
    cniVersion: '1.0.0',
    name: 'data',
    ...node.macvlan,
    ipam: { type: 'byway', range: '192.0.2.0/24' },
  };
  const sandbox = await node.sandbox();
  const macvlan = (verb) =>
    node.site.run([join(CNI_PLUGINS, 'macvlan')], {
      env: {
        ...{ ...sandbox.env, CNI_COMMAND: verb, CNI_IFNAME: 'net1', CNI_PATH: node.cniPath },
        CNI_ARGS: 'IgnoreUnknown=true;K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web;K8S_POD_UID=u1',
      },
      input: JSON.stringify(config),
    });
  expect(JSON.parse(await macvlan('ADD')).ips).toMatchObject([{ address: '192.0.2.7/24' }]);
  expect((await byway('doctor')).stdout).toMatch(/^✓ IPAM +has recorded the addresses of 1 interface$/m);

  expect(await byway('uninstall', ...ownState)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('waiting for pod shop/web to end'),
  });
  await macvlan('DEL');
  expect(await byway('uninstall', ...ownState)).toMatchObject({ code: 0 });
  expect([readdirSync(bin), existsSync(node.stateDir)]).toEqual([[], false]);
});
