/** The state directory, which a power cut or a person may have damaged. */
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { AttachmentName } from '../../src/model/npwg/attachment-name';
import { DATAPLANE_NAMES } from '../../src/proxy/dataplane';
import { UnusableFile } from '../../src/state/files';
import { StateLayout } from '../../src/state/layout';
import {
  heldSlotsText,
  lastAppliedText,
  parseHeldSlots,
  parseLastApplied,
} from '../../src/state/lock-file-store';
import { readAllRecords } from '../../src/state/records';
import { Snapshot } from '../../src/state/snapshot';
import { ofText, type FuzzTarget, unlessRefused } from './target';

const FIXTURE = join(__dirname, '../fixtures/state-v1');
const DIGEST = { rules: 1, routes: 2 };

/** Reads a state directory that holds one file. */
function ofFile(path: string, check: (snapshot: Snapshot, layout: StateLayout) => void): FuzzTarget {
  const layout = new StateLayout(
    join(__dirname, '../../dist/fuzz', process.env.JEST_WORKER_ID ?? '', path.replaceAll('/', '-')),
  );
  const file = join(layout.root, path);
  mkdirSync(dirname(file), { recursive: true });
  return {
    seeds: [readFileSync(join(FIXTURE, path))],
    check(content) {
      // Truncating would make ext4 wait for the disk.
      rmSync(file, { force: true });
      writeFileSync(file, content);
      unlessRefused(() => check(new Snapshot(layout), layout), UnusableFile);
    },
  };
}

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
