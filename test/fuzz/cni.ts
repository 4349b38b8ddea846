/** What runtimes, other plugins and the kubelet say to the plugin. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { parseConfig } from '../../src/cni/config';
import { parseCachedAdd } from '../../src/install/libcni-cache';
import { FAMILIES, isAddress } from '../../src/model/net/address';
import { isJsonObject, isString, type JsonObject, parseTypedJson } from '../../src/model/typed-json';
import { loadAttachmentConfig } from '../../src/attach/load-config';
import { formatCniArgs, parseCniArgs } from '../../src/attach/cni-args';
import { convertResult, reportedLink, withoutDefaultRoutes } from '../../src/attach/cni-result';
import { DELEGATE_VERSIONS } from '../../src/model/npwg/cni-versions';
import { bytesFields } from '../../src/attach/protobuf';
import { ofText, type FuzzTarget, unlessRefused } from './target';

const captured = (name: string): string =>
  readFileSync(join(__dirname, '../fixtures/captures', name), 'utf8');

function ofObject(seeds: readonly string[], check: (object: JsonObject) => void): FuzzTarget {
  return ofText(seeds, (text) => {
    const value = unlessRefused(() => parseTypedJson(text), Error, SyntaxError);
    if (isJsonObject(value)) check(value);
  });
}

export const CNI_TARGETS = {
  'cni-args': ofText(['IgnoreUnknown=1;K8S_POD_NAME=web; IP = a=b;'], (text) => {
    const args = unlessRefused(() => parseCniArgs(text), Error);
    if (args) assert.deepEqual(parseCniArgs(formatCniArgs(args)), args);
  }),

  'libcni-cache': ofText(
    [
      JSON.stringify({
        ...{ containerId: 'c1', config: 'e30=', netns: '/run/netns/a', cniArgs: [['K8S_POD_UID', 'u']] },
        result: { interfaces: [{ name: 'eth0', sandbox: '/run/netns/a' }] },
      }),
    ],
    (text) => {
      const entry = parseCachedAdd(text);
      if (entry === undefined) return;
      const { containerId, config, netns = '', args, sandboxes } = entry;
      assert([containerId, config, netns, ...[...args].flat(), ...sandboxes].every(isString));
    },
  ),

  'cni-config': ofObject(
    [
      ...['containerd/add.json', 'multus/in-attachment-add.json'].map(captured),
      '{"name":"a","stateDir":"/s","confDir":"/c","attach":false,"globalNamespaces":"a,b","delegateTimeoutSeconds":5}',
    ],
    (raw) => {
      const config = unlessRefused(() => parseConfig(raw), Error);
      if (config === undefined) return;
      assert([config.confDir, config.podResourcesSocket, config.deviceInfoDir].every(isAbsolute));
      assert(config.delegateTimeoutSeconds > 0 && config.delegateTimeoutSeconds * 1000 < 2 ** 31);
      assert(!config.attach || config.network === undefined);
    },
  ),

  'attachment-config': ofText(
    [
      '{"cniVersion":"0.3.1","type":"macvlan","ipam":{"type":"static"},"args":{"cni":{}},"capabilities":{}}',
      '{"name":"a","cniVersions":["1.0.0"],"disableGC":true,"plugins":[{"type":"bridge"},{"type":"byway"},]}',
    ],
    (text) => {
      const chain = unlessRefused(
        () => loadAttachmentConfig(text, 'data', join(__dirname, 'absent')),
        Error,
        SyntaxError,
      );
      if (chain === undefined) return;
      assert(DELEGATE_VERSIONS.includes(chain.cniVersion));
      for (const name of [chain.name, ...chain.plugins.map(({ type }) => type as string)]) {
        assert.match(name, /^\w[\w.+-]*$/);
      }
      assert(chain.plugins.length > 0 && chain.plugins.every(({ type }) => type !== 'byway'));
    },
  ),

  'cni-result': ofObject(
    [
      JSON.stringify(JSON.parse(captured('containerd/add.json')).prevResult),
      '{"ip4":{"ip":"10.1.0.5/24","gateway":"10.1.0.1","routes":[{"dst":"0.0.0.0/0","table":254}]},"mtu":1}',
    ],
    (result) => {
      const link = reportedLink(result, 'eth0');
      assert([...link.addresses, ...link.gateways, ...link.defaultGateways].every(isAddress));
      assert(Number.isInteger(link.mtu ?? 0), 'not an MTU');
      for (const version of ['0.3.1', '1.0.0']) {
        assert.deepEqual(reportedLink(convertResult(result, version), 'eth0').addresses, link.addresses);
      }
      assert.deepEqual(
        reportedLink(withoutDefaultRoutes(result, FAMILIES), 'eth0').addresses,
        link.addresses,
      );
    },
  ),

  protobuf: {
    seeds: [Buffer.from('0a070a03776562100110ac021900000000000000002500000000', 'hex')],
    check(message) {
      const values = unlessRefused(() => bytesFields(message, 1), Error) ?? [];
      assert(values.reduce((bytes, value) => bytes + value.length + 2, 0) <= message.length);
    },
  } satisfies FuzzTarget,
};
