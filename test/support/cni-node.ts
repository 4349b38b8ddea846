import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../build/paths';
import { CNI_PLUGINS } from '../../build/setup/requirements';
import { parseAddress } from '../../src/model/net/address';
import { packEndpoints } from '../../src/proxy/services/service';
import { writeVersioned } from '../../src/state/files';
import { StateLayout } from '../../src/state/layout';
import { readAllRecords } from '../../src/state/records';
import { attachmentPath, networkPath, nodePath } from '../../src/state/snapshot';
import { Site } from '../lab/site';
import { Sandbox, SERVICE_ADDRESS } from './cni-sandbox';

/** Makes a site stand in for a host, where plugins write to no directory of the real one. */
export async function prepareCniHost(site: Site): Promise<Site> {
  await site.run(['sh', '-ec', 'mount -t tmpfs run /run; mount -t tmpfs lib /var/lib; mkdir /run/netns']);
  await site.ip('link set lo up', 'link add data up type bridge');
  return site;
}

let serial = 0;
let sandboxes = 0;

/** A state directory, IPAM store and plugin directory of one test's own, with the test as runtime and agent. */
export class CniNode {
  executable = EXECUTABLE;
  readonly directory;
  readonly stateDir;
  readonly cniPath;
  readonly subnet = `172.16.${++serial}`;
  readonly subnet6 = `fd00:${serial}:`;

  constructor(readonly site: Site) {
    this.directory = join(site.directory, `cni-${serial}`);
    this.stateDir = join(this.directory, 'state');
    this.cniPath = `${this.directory}/bin:${CNI_PLUGINS}`;
    for (const name of ['bin', 'ipam', 'state']) mkdirSync(join(this.directory, name), { recursive: true });
  }

  /** The state directory as the test process reaches it. */
  get layout() {
    return new StateLayout(this.site.path(this.stateDir));
  }

  get ipam() {
    const ranges = [[{ subnet: `${this.subnet}.0/24` }]];
    return { type: 'host-local', dataDir: join(this.directory, 'ipam'), ranges };
  }

  get macvlan() {
    return { type: 'macvlan', master: 'data', ipam: this.ipam };
  }

  /** Puts an attachment in the snapshot: a list of plugins, or a whole config. */
  define(name, config: unknown = [this.macvlan], more = {}) {
    const whole = Array.isArray(config) ? { cniVersion: '1.0.0', plugins: config } : config;
    const text = typeof whole === 'string' ? whole : JSON.stringify(whole);
    const key = name.includes('/') ? name : `default/${name}`;
    writeVersioned(attachmentPath(this.layout, key), { network: key, config: text, ...more });
    const currentAt = new Date().toISOString();
    writeVersioned(nodePath(this.layout), { backend: 'nftables', currentAt, dmzNamespaces: [] });
    return this;
  }

  /** Puts a Service on TCP port 80 in the snapshot. */
  publish(network, backend = `${this.subnet}.250`, address = SERVICE_ADDRESS) {
    const backends = packEndpoints([{ address: parseAddress(backend), port: 8080 }]);
    const vips = [{ address: parseAddress(address), ports: [{ protocol: 'TCP', port: 80, backends }] }];
    const services = [{ namespace: 'default', name: 'web', fronts: vips }];
    writeVersioned(networkPath(this.layout, `default/${network}`), { services });
    return this;
  }

  /** Installs a delegate that records its calls and runs a shell command for each verb. It sees `$input`. */
  plugin(type, verbs = {}) {
    const all = { ADD: `echo "$input" | ${CNI_PLUGINS}/tuning`, ...verbs };
    const variables = ['COMMAND', 'CONTAINERID', 'NETNS', 'IFNAME', 'ARGS'];
    const fields = variables.map((name) => `\\"${name}\\":\\"$CNI_${name}\\",`).join('');
    const script = [
      '#!/bin/bash',
      'input=$(cat)',
      `echo "{\\"type\\":\\"${type}\\",${fields}\\"input\\":$input}" >>${this.directory}/calls`,
      `case $CNI_COMMAND in ${Object.entries(all)
        .map(([verb, command]) => `${verb}) ${command};;`)
        .join(' ')} esac`,
    ];
    writeFileSync(join(this.directory, 'bin', type), `${script.join('\n')}\n`, { mode: 0o755 });
    return { type };
  }

  /** What such delegates were called with, in order. */
  calls(verb?) {
    return jsonLines(join(this.directory, 'calls')).filter(({ COMMAND }) => !verb || COMMAND === verb);
  }

  log() {
    return jsonLines(join(this.stateDir, 'plugin.log'));
  }

  records() {
    return readAllRecords(this.layout).records;
  }

  /** The addresses that host-local has given out. */
  leases() {
    const files = readdirSync(this.ipam.dataDir, { recursive: true, encoding: 'utf8' });
    return files
      .map((file) => file.split('/')[1] ?? '')
      .filter((name) => parseAddress(name))
      .sort();
  }

  /** Every lease, and every file that is kept for a container. */
  leftovers() {
    const { records, locks, gcLock } = this.layout;
    const files = [records, locks].flatMap((directory) =>
      existsSync(directory) ? readdirSync(directory) : [],
    );
    return [...this.leases(), ...files, ...(existsSync(gcLock) ? [gcLock] : [])];
  }

  /** Runs the executable as a plugin. `prefix` is a command to run it under. */
  async exec(env, config, prefix: string[] = []) {
    const input =
      typeof config === 'string' ? config : JSON.stringify({ stateDir: this.stateDir, ...config });
    const outcome = await this.site.attempt([...prefix, this.executable], {
      env: { CNI_PATH: this.cniPath, ...env },
      input,
    });
    return {
      ...outcome,
      answer:
        outcome.code !== null && outcome.code < 2 && outcome.stdout ? JSON.parse(outcome.stdout) : undefined,
    };
  }

  /** The GC verb. Without `valid` it sends no list. */
  gc(valid?: { id: string }[], config = {}) {
    const list = valid?.map(({ id }) => ({ containerID: id, ifname: 'eth0' }));
    const base = { cniVersion: '1.1.0', name: 'cluster', type: 'byway', 'cni.dev/valid-attachments': list };
    return this.exec({ CNI_COMMAND: 'GC' }, { ...base, ...config });
  }

  cleanup(...flags) {
    return this.site.attempt([EXECUTABLE, 'cleanup', '--state-dir', this.stateDir, ...flags]);
  }

  /** A new namespace, whose pod asks for `networks`. */
  async sandbox(networks = 'data', { id = `c${++sandboxes}`, netns = `/run/netns/n${++sandboxes}` } = {}) {
    await this.site.run(['sh', '-ec', 'touch $0; unshare --net=$0 ip link set lo up', netns]);
    return new Sandbox(this, id, netns, networks);
  }

  /** A new sandbox whose ADD has succeeded. */
  async pod(networks = 'data', config = {}) {
    const sandbox = await this.sandbox(networks);
    expect(await sandbox.call('ADD', config)).toMatchObject({ code: 0, stderr: '' });
    return sandbox;
  }
}

function jsonLines(path) {
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [];
  return lines.filter((line) => line !== '').map((line) => JSON.parse(line));
}

/** Starts one host for the tests of a file, and returns a maker of fresh nodes on it. */
export function useCniHost() {
  let site;
  beforeAll(async () => void (site = await prepareCniHost(await Site.start())));
  afterAll(() => site?.remove());
  return () => new CniNode(site);
}
