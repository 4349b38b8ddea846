/** The state directory, which a power cut or a person may have damaged. */
import assert from 'node:assert/strict';
import type { AttachmentName } from '../../src/model/npwg/attachment-name';
import { DATAPLANE_NAMES } from '../../src/proxy/dataplane';
import { readAddressRecord } from '../../src/state/address-records';
import {
  heldSlotsText,
  lastAppliedText,
  parseHeldSlots,
  parseLastApplied,
} from '../../src/state/lock-file-store';
import { readAllRecords } from '../../src/state/records';
import { ofFile } from './files';
import { ofText } from './target';
import { assertPrefix, INTERFACE } from './values';

const ADDRESS_KEY = 'shop_7d1c2f0e-5b1a-4c55-9f0e-3a6b1c2d4e5f_net1';
const DIGEST = { rules: 1, routes: 2 };

export const STATE_TARGETS = {
  record: ofFile('records/605a6f0a33ea/eth0.json', (_, layout) => {
    const { records, unusable } = readAllRecords(layout);
    assert.equal(records.length + unusable.length, 1);
    for (const { delegates } of records) {
      assert((delegates?.timeoutSeconds ?? 1) > 0, 'DEL would never get time to run');
      for (const { chain } of delegates?.delegations ?? []) {
        for (const { type } of chain.plugins) assert.match(type as string, /^\w[^/]*$/);
      }
    }
  }),

  'address-record': ofFile(`addresses/${ADDRESS_KEY}.json`, (_, layout) => {
    const record = readAddressRecord(layout, ADDRESS_KEY);
    if (!record) return;
    assert.match(record.ifname, INTERFACE);
    for (const id of [record.uid, record.sandbox?.containerId ?? 'a']) assert.match(id, /^\w[\w.-]*$/);
    for (const { address, prefixLength } of record.addresses) assertPrefix({ address, length: prefixLength });
  }),

  'snapshot-node': ofFile('snapshot/node.json', (snapshot) => {
    assert(DATAPLANE_NAMES.includes(snapshot.node!.backend));
    snapshot.isDmz('shop');
  }),

  'snapshot-attachment': ofFile('snapshot/attachments/shop_data.json', (snapshot) => {
    const network = snapshot.networkOf('shop/data' as AttachmentName);
    assert.equal(typeof network, 'string');
  }),

  'snapshot-network': ofFile('snapshot/networks/shop_data.json', (snapshot) => {
    for (const { address, ports } of snapshot.servicesOn('shop/data').flatMap(({ vips }) => vips)) {
      assert.match(address, /^([0-9a-f]{8}|[0-9a-f]{32})$/);
      for (const { port, backends, affinitySeconds } of ports) {
        assert(Number.isInteger(port) && port >= 0 && port < 65_536, 'not a port');
        assert(
          (affinitySeconds ?? 0) >= 0 && (affinitySeconds ?? 0) <= 86_400,
          'not a time that Kubernetes allows',
        );
        assert.match(backends, new RegExp(`^([0-9a-f]{${address.length + 4}})*$`));
      }
    }
  }),

  slots: ofText(
    [
      heldSlotsText([
        {
          family: 'IPv4',
          slot: 64,
          interfaces: ['net1'],
          gateway: { mac: '020000000001', address: 'c0000202' },
        },
      ]),
    ],
    (text) => {
      for (const { slot, gateway } of parseHeldSlots(text) ?? []) {
        assert(Number.isInteger(slot) && slot >= 0 && slot < 128, 'not a slot');
        if (gateway) assert.match(gateway.mac + gateway.address, /^[0-9a-f]+$/);
      }
    },
  ),

  'last-applied': ofText(
    [lastAppliedText({ dataplanes: ['nftables'], digests: { services: DIGEST, 'return-paths': DIGEST } })],
    (text) => {
      const { dataplanes, digests } = parseLastApplied(text);
      assert(dataplanes.every((name) => DATAPLANE_NAMES.includes(name)));
      for (const digest of Object.values(digests)) assert.equal(typeof digest?.rules, typeof digest?.routes);
    },
  ),
};
