import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Annotation } from '../../src/model/api/names';
import { Daemon } from '../lab/daemon';
import { attachment, pod } from '../lab/manifests';
import { CNI_BIN_DIR } from '../lab/node-config';
import { useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, newTenant } = useCluster();
const node = cluster.node('n2');
const devicePlugin = new Daemon(node, 'device-plugin');
afterAll(() => devicePlugin.stop());

const RESOURCE = 'example.com/vf';
const DEVICES = ['0000:18:02.1', '0000:18:02.2', '0000:18:02.3'];
const INFO_FILES = '/run/k8s.cni.cncf.io/devinfo/cni';

test('each interface gets one of the devices that the kubelet gave its pod, and reports it', async () => {
  await devicePlugin.start([
    process.execPath,
    join(__dirname, '../support/device-plugin.js'),
    RESOURCE,
    ...DEVICES,
  ]);
  await devicePlugin.waitUntil(
    async () => (await cluster.get('/api/v1/nodes/n2')).status.allocatable[RESOURCE] === '3',
  );
  const recorder = join(CNI_BIN_DIR, 'recorder');
  const script = 'pod=${CNI_ARGS##*K8S_POD_NAME=}; cat >"/run/$CNI_COMMAND-${pod%%;*}-$CNI_IFNAME"; echo {}';
  node.writeFile(recorder, `#!/bin/sh\n${script}\n`);
  chmodSync(node.path(recorder), 0o755);

  const tenant = await newTenant('devices');
  const fast = attachment('fast', {
    type: 'recorder',
    capabilities: { deviceID: true, CNIDeviceInfoFile: true },
  });
  fast.metadata.annotations = { [Annotation.ResourceName]: RESOURCE };
  const wanting = (count) => ({ resources: { limits: { [RESOURCE]: count } } });
  await tenant.apply(
    fast,
    pod('two', { node: node.name, networks: 'fast,fast', container: wanting(2) }),
    pod('one', { node: node.name, networks: 'fast', container: wanting(1) }),
  );

  const given = [];
  for (const [name, ifname] of [
    ['two', 'net1'],
    ['two', 'net2'],
    ['one', 'net1'],
  ]) {
    const status = await eventually(async () => {
      return (await tenant.pod(name)).networkStatus.find((entry) => entry.interface === ifname) ?? false;
    });
    const { deviceID, runtimeConfig } = JSON.parse(
      readFileSync(node.path(`/run/ADD-${name}-${ifname}`), 'utf8'),
    );
    expect(runtimeConfig).toEqual({ deviceID, CNIDeviceInfoFile: expect.stringContaining(INFO_FILES) });
    expect(status['device-info']).toEqual({
      type: 'pci',
      version: '1.1.0',
      pci: { 'pci-address': deviceID },
    });
    given.push(deviceID);
  }
  expect(given.sort()).toEqual(DEVICES);

  await tenant.kubectl('delete', 'pods', '--all', '--grace-period=1');
  await eventually(() => expect(readdirSync(node.path(INFO_FILES))).toEqual([]));
});
