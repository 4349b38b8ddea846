/** The sample is what nodes in the field hold. Never edit it: add one for a new version beside it. */
import { cpSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { podInput } from '../../../src/attach/delegate-input';
import { parseAddress } from '../../../src/model/net/address';
import { unpackEndpoints } from '../../../src/proxy/services/service';
import { addressKeyOf, listAddressKeys, readAddressRecord } from '../../../src/state/address-records';
import { FileLock } from '../../../src/state/file-lock';
import { StateLayout } from '../../../src/state/layout';
import { LockFileStore, parseLastApplied } from '../../../src/state/lock-file-store';
import { readAllRecords } from '../../../src/state/records';
import { Snapshot } from '../../../src/state/snapshot';

let layout, recordFile;
beforeEach(() => {
  layout = new StateLayout(mkdtempSync(join(tmpdir(), 'byway-state-')));
  recordFile = join(layout.records, '605a6f0a33ea/eth0.json');
  cpSync(join(__dirname, '../../fixtures/state-v1'), layout.root, { recursive: true });
});
afterEach(() => rmSync(layout.root, { recursive: true }));

test('its records give a delegate the DEL that it is owed', () => {
  const { records, unusable } = readAllRecords(layout);
  expect([records.map(({ origin }) => origin), unusable]).toEqual([['attached', 'observed'], []]);
  const [delegation] = records[0].delegates.delegations;
  expect(podInput(delegation, delegation.chain.plugins[0], delegation.result)).toMatchObject({
    cniVersion: '1.0.0',
    name: 'data',
    type: 'macvlan',
    ipam: { type: 'host-local' },
    runtimeConfig: { ips: ['192.0.2.7/24'] },
    args: { cni: { tier: 'gold' } },
    prevResult: { ips: [{ address: '192.0.2.7/24' }] },
  });
});

test("its address records give a pod's next sandbox its addresses", () => {
  const key = addressKeyOf('shop', '7d1c2f0e-5b1a-4c55-9f0e-3a6b1c2d4e5f', 'net1');
  expect(listAddressKeys(layout)).toEqual([key]);
  expect(readAddressRecord(layout, key)).toMatchObject({
    addresses: [{ networkName: 'storage', address: parseAddress('192.0.2.8'), prefixLength: 24 }],
    sandbox: { containerId: '9c41d07b2e55', deleted: true },
  });
});

test('its snapshot gives the Services', () => {
  const snapshot = new Snapshot(layout);
  const [{ vips }] = snapshot.servicesOn(snapshot.networkOf('shop/data'));
  expect([snapshot.node.backend, snapshot.isDmz('edge')]).toEqual(['nftables', true]);
  expect(JSON.parse(snapshot.attachment('shop/data').config).type).toBe('macvlan');
  expect(vips[0].address).toBe(parseAddress('10.96.0.50'));
  expect(unpackEndpoints(vips[0].ports[0].backends, 'IPv4')).toEqual([
    { address: parseAddress('192.0.2.7'), port: 8080 },
  ]);
});

test.each([
  ['"version": 1', '"version": 2', 'newer'],
  ['"version": 1', '"version": "1"', 'damaged'],
  [/.*/s, '', 'damaged'],
  ['"phase": "ready"', '"phase": "other"', 'damaged'],
  ['"type": "macvlan"', '"type": "../../bin/sh"', 'damaged'],
  ['"inode": 4026532453', '"inode": null', 'damaged'],
])('a record with %s changed to %j is %s, and the others are still read', (from, to, kind) => {
  writeFileSync(recordFile, readFileSync(recordFile, 'utf8').replace(from, to));
  expect(readAllRecords(layout)).toMatchObject({
    records: [{ origin: 'observed' }],
    unusable: [{ kind, path: recordFile }],
  });
});

test("a record under another's name is damaged", () => {
  renameSync(recordFile, recordFile.replace('eth0', 'eth1'));
  expect(readAllRecords(layout).unusable).toMatchObject([{ kind: 'damaged' }]);
});

test("its lock file's one digest is that of a pod's Services, and it has no other section", () => {
  const line = JSON.stringify({ version: 1, backends: ['nftables'], rules: 7, routes: 9 }).padEnd(255);
  expect(parseLastApplied(`${line}\n`)).toEqual({
    dataplanes: ['nftables'],
    digests: {
      services: { rules: 7, routes: 9 },
      'return-paths': { rules: 0, routes: 0 },
      policy: { rules: 0, routes: 0 },
    },
  });
});

test("its lock file names the data plane that has the pod's rules, and lists no slots", () => {
  const lock = FileLock.tryTake(layout.lock('605a6f0a33ea'));
  const store = new LockFileStore(lock);
  const read = [store.readApplied().dataplanes, store.readSlots()];
  lock.release();
  expect(read).toEqual([['iptables-legacy'], undefined]);
});

test('its snapshot has no load balancers', () => {
  const snapshot = new Snapshot(layout);
  expect([snapshot.returnGatewaysOf('shop'), snapshot.gatewayConfigOf({ name: 'a' })]).toEqual([
    [],
    undefined,
  ]);
});
