/** Follows each guide as a reader would. The first installs Byway, and the last gives the nodes Multus's config file. */
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { IMAGE_ARCHIVE, IMAGE_NAME } from '../../build/container-image';
import { DIST, ROOT } from '../../build/paths';
import { Annotation } from '../../src/model/api/names';
import { LAB_ENV } from '../lab/command';
import { Daemon } from '../lab/daemon';
import { Guest } from '../lab/guest';
import { importTraefik } from '../lab/ingress';
import { attachment, deployment, NETWORK, pod, service } from '../lab/manifests';
import { CNI_CONF_DIR, PRIMARY_CONFLIST } from '../lab/node-config';
import { Tenant } from '../lab/tenant';
import { useCluster } from '../support/e2e';
import { createInstance, define, INSTANCES, IPAM_CLAIMS } from '../support/kubevirt';
import { attachAsMultus, oldProxyScript } from '../support/multus';
import { describeWithTool } from '../support/tools';
import { followGuide } from './transcript';

jest.setTimeout(300_000);
const { cluster } = useCluster();
const GUIDES = join(ROOT, 'docs/guides');
/** It stands for the checkout, so that the guides' files don't land there. */
const directory = join(cluster.directory, 'checkout');
const env = {
  PATH: `${DIST}:${LAB_ENV.PATH}`,
  KUBECONFIG: cluster.kubeconfig,
  HOME: directory,
  LANG: 'C.UTF-8',
};
const machines = {};
const followed = [];

function follow(name, after = undefined) {
  followed.push(`${name}.md`);
  return followGuide(join(GUIDES, `${name}.md`), { directory, env, machines, after });
}

async function addNamespace(name) {
  await cluster.kubectl(['create', 'namespace', name]);
  await cluster.kubectl(['-n', name, 'wait', '--for=create', 'serviceaccount/default']);
  return new Tenant(cluster, name);
}

describeWithTool('helm', 'the guides', () => {
  beforeAll(async () => {
    mkdirSync(directory);
    symlinkSync(join(ROOT, 'conf'), join(directory, 'conf'));
    await Promise.all([cluster.importImage(IMAGE_ARCHIVE), importTraefik(cluster), cluster.startDns()]);
    const pushed = IMAGE_NAME.replace(/^[^/]+/, 'registry.example');
    for (const node of cluster.nodes)
      await node.run(['ctr', '-n', 'k8s.io', 'images', 'tag', IMAGE_NAME, pushed]);
    machines.outside = await cluster.addHost('outside', ['198.51.100.1/24', '198.18.30.2/24']);
  });

  test('a first network and Service', () => follow('first-service'));

  describe('then', () => {
    test.concurrent.each(['helm-chart', 'tenants', 'outside', 'ingress'])('%s', (name) => follow(name));

    test.concurrent('virtual machines', async () => {
      await cluster.addBridge('br-vms');
      for (const node of cluster.nodes) {
        await node.plugIn('br-vms', 'vms0');
        await node.ip('link add br-vms up type bridge mcast_snooping 0', 'link set vms0 master br-vms');
      }
      const kinds = [INSTANCES, IPAM_CLAIMS, { ...INSTANCES, kind: 'VirtualMachine' }];
      await Promise.all(kinds.map((kind) => define(cluster, kind)));
      await follow(
        'virtual-machines',
        async (command) => command.includes('virtual-machine.yaml') && actAsKubeVirt(),
      );
    });
  });

  test('coming from whereabouts, Multus or multus-service', async () => {
    await Promise.all([actAsWhereabouts(), actAsMultusService()]);
    for (const node of cluster.nodes) {
      const delegates = [JSON.parse(readFileSync(node.path(PRIMARY_CONFLIST), 'utf8'))];
      const config = {
        cniVersion: '1.0.0',
        name: 'multus-cni-network',
        plugins: [{ type: 'multus', delegates }],
      };
      node.writeFile(join(CNI_CONF_DIR, '00-multus.conflist'), JSON.stringify(config));
    }
    await follow('switching');
  });

  test('no guide is left out', () => expect(followed.sort()).toEqual(readdirSync(GUIDES).sort()));
});

async function actAsKubeVirt() {
  const tenant = new Tenant(cluster, 'default');
  const example = parseAllDocuments(readFileSync(join(ROOT, 'conf/examples/virtual-machine.yaml'), 'utf8'));
  const { template } = example.map((each) => each.toJS()).find(({ kind }) => kind === 'VirtualMachine').spec;
  const instance = await createInstance(cluster, 'default', 'guest', template.spec);
  const launcher = pod('virt-launcher-guest', {
    node: 'n1',
    networks: '[{"name":"vms","ipam-claim-reference":"guest.vms"}]',
  });
  Object.assign(launcher.metadata, instance.launcher, {
    labels: { ...template.metadata.labels, ...instance.launcher.labels },
  });
  const claim = {
    apiVersion: 'k8s.cni.cncf.io/v1alpha1',
    kind: 'IPAMClaim',
    metadata: { name: 'guest.vms' },
  };
  await tenant.apply({ ...claim, spec: { network: 'vms', interface: 'net1' } }, launcher);
  const running = await tenant.pod(launcher.metadata.name);
  const address = await running.address();
  const guest = (machines.guest = await Guest.boot(cluster, 'guest', [`${address}/24`]));
  await new Daemon(guest, 'probe').stop();
  writeFileSync(join(guest.directory, 'index.html'), 'guest\n');
  await new Daemon(guest, 'httpd').start(['busybox', 'httpd', '-f', '-p', '8080', '-h', guest.directory]);
  await guest.runIn(running);
  await instance.report([address]);
}

/** Pods that Byway didn't attach, with the links and the `network-status` that Multus would give them. */
async function addAsMultus(tenant, ipam, subnet, options = {}) {
  const container = { command: ['sh', '-c', 'hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp'] };
  const objects = ['web', 'client'].map((name) =>
    pod(name, { app: name, networks: null, container, ...options }),
  );
  const config = { type: 'macvlan', master: 'data0', ipam: { type: ipam, range: `${subnet}.0/24` } };
  await tenant.kubectl('apply', '-f', saved(tenant, attachment(NETWORK, config)));
  await tenant.apply(...objects);
  const pods = await Promise.all(['web', 'client'].map((name) => tenant.pod(name)));
  for (const [index, each] of pods.entries()) await attachAsMultus(tenant, each, `${subnet}.${10 + index}`);
  await tenant.kubectl('annotate', 'pods', '--all', `${Annotation.Networks}=${NETWORK}`);
  return pods;
}

/** For an object that the guide applies again. */
function saved({ namespace }, object) {
  const path = join(directory, `${namespace}.json`);
  writeFileSync(path, JSON.stringify(object));
  return path;
}

async function actAsWhereabouts() {
  await addAsMultus(await addNamespace('billing'), 'whereabouts', '198.18.3');
}

async function actAsMultusService() {
  const tenant = await addNamespace('legacy');
  await tenant.apply(service('web', { spec: { ports: [{ port: 80, targetPort: 8080 }] } }));
  const [, client] = await addAsMultus(tenant, 'byway', '198.18.4');
  const { address } = await tenant.vip('web');
  await client.run(['sh', '-ec', oldProxyScript('nft', [address], '198.18.4.10', '198.18.4.11')]);
  const { spec } = deployment('multus-proxy', undefined, {
    networks: null,
    spec: { nodeSelector: { absent: 'true' } },
  });
  const proxy = { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'multus-proxy' }, spec };
  await cluster.apply([proxy, deployment('multus-service-controller', 0)], 'kube-system');
}
