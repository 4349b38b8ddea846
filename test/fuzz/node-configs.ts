/** The CNI configs on a node, and what Multus keeps there. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseConfig } from '../../src/cni/config';
import { requestedAddresses } from '../../src/cni/ipam/requested';
import { readCniConfigs } from '../../src/install/cni-configs';
import { planInstall } from '../../src/install/plan';
import { entriesInForce } from '../../src/install/plugin-entries';
import { givesAddress, parseIpamConfig } from '../../src/model/npwg/ipam-config';
import { objectInJson } from '../../src/model/typed-json';
import { parseMultusDelegates } from '../../src/sandbox/multus-cache';
import { scratchFile } from './files';
import { ofText, unlessRefused } from './target';
import { ATTACHMENT, INTERFACE } from './values';

const PRIMARY = { cniVersion: '1.0.0', name: 'cluster', plugins: [{ type: 'bridge' }] };
const WITH_BYWAY = { ...PRIMARY, plugins: [...PRIMARY.plugins, { type: 'byway' }] };
const PATHS = { cniConfDir: '/net.d', cniBinDir: '/bin', stateDir: '/state' };
const MULTUS = '/net.d/00-multus.conf';
const RANGES = parseIpamConfig({ ipRanges: [{ range: '10.1.0.0/24' }, { range: 'fd00::/64' }] }).ranges;

const multusNode = scratchFile(MULTUS);
writeFileSync(join(multusNode.root, 'net.d/10-cluster.conflist'), JSON.stringify(PRIMARY));

/** What the installer finds and plans on a node where Multus has this config. */
export function besideMultus(text: string) {
  multusNode.write(text);
  const settings = { ...PATHS, hostRoot: multusNode.root, placement: 'auto' } as const;
  const configs = readCniConfigs(settings);
  return { multus: configs.multus, plan: planInstall(configs, settings, {}) };
}

export const NODE_CONFIG_TARGETS = {
  'plugin-entry': ofText(
    [
      '{"attach":true,"namespaceIsolation":true,"globalNamespaces":"a, b","capabilities":{"io.kubernetes.cri.pod-annotation":true}}',
      '{"network":"a/b","GlobalNamespaces":["a"],"state-dir":"/s","cni.dev/valid-attachments":[]}',
    ],
    (text) => {
      const entry = { ...objectInJson(text), type: 'byway' };
      const files = [{ path: '/net.d/00-byway.conflist', config: {}, plugins: [entry] }];
      const { attaches, globalNamespaces, warnings } = entriesInForce({
        files,
        ciliumBackups: [],
        binaries: [],
      });
      assert(warnings.length <= 9);
      for (const warning of warnings) assert.match(warning, /^[ -~]+\.$/);
      for (const namespace of globalNamespaces ?? []) assert.match(namespace, /^[^\s,]+$/);
      // The agent must report what the plugin does.
      const config = unlessRefused(() => parseConfig({ name: 'cluster', ...entry }), Error);
      if (config) assert.equal(attaches, config.attach);
      if (config?.attach) assert.deepEqual(globalNamespaces, config.globalNamespaces);
    },
  ),

  'multus-config': ofText(
    [
      {
        type: 'multus-shim',
        clusterNetwork: '/host/net.d/10-cluster.conflist',
        auxiliaryCNIChainName: 'more',
      },
      { type: 'multus-shim', clusterNetwork: '/host/net.d/00-byway.conflist' },
      { name: 'multus', plugins: [{ type: 'multus', delegates: [WITH_BYWAY] }, { type: 'istio-cni' }] },
    ].map((config) => JSON.stringify(config)),
    (text) => {
      const { multus, plan } = besideMultus(text);
      if (!multus || typeof plan.file !== 'object') return;
      const { path, content } = plan.file;
      if (!multus.wraps) return assert.match(path, /\/\w[\w.-]{0,254}\/99-byway\.conf$/);
      assert.equal(path, MULTUS);
      const after = besideMultus(JSON.stringify(content)).multus;
      assert.equal(after?.thick, multus.thick);
      // A config that has both a path and a copy takes two rounds.
      assert.notEqual(after.wraps, multus.wraps, 'the installer would rewrite it for ever');
    },
  ),

  'multus-delegates': ofText(
    [
      JSON.stringify([
        { Name: 'cluster' },
        { Name: 'a/b', Bytes: 'e30=' },
        { Name: 'a/c', ifnameRequest: 'data' },
      ]),
    ],
    (text) => {
      const delegates = parseMultusDelegates(text);
      if (!delegates) return;
      assert(delegates.length < JSON.parse(text).length, 'the primary network is among them');
      for (const { attachment, ifname, config } of delegates) {
        assert.match(attachment, ATTACHMENT);
        assert.match(ifname, INTERFACE);
        assert.equal(typeof config, 'string');
      }
    },
  ),

  'requested-addresses': ofText(
    ['{"runtimeConfig":{"ips":["10.1.0.5/24"]},"args":{"cni":{"ips":["fd00::5"]}},"IP":"10.1.0.5, fd00::5"}'],
    (text) => {
      const raw = objectInJson(text) ?? {};
      const args = new Map(typeof raw.IP === 'string' ? [['IP', raw.IP]] : []);
      const requested = unlessRefused(() => requestedAddresses(raw, args, RANGES), Error);
      if (!requested) return;
      assert.equal(requested.length, RANGES.length);
      requested.forEach((address, at) => assert(!address || givesAddress(RANGES[at], address)));
      assert(!/\d/.test(args.get('IP') ?? '') || requested.some(Boolean), 'a request was passed over');
    },
  ),
};
