import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gatherState } from '../../../src/cli/doctor/gather-state';
import { OWN_RESOURCES } from '../../../src/cli/uninstall/objects';
import { Resources } from '../../../src/kube/resources';
import { writeVersioned } from '../../../src/state/files';
import { StateLayout } from '../../../src/state/layout';
import { peersPath, policiesPath } from '../../../src/state/policy-snapshot';
import { nodePath } from '../../../src/state/snapshot';

const layout = new StateLayout(mkdtempSync(join(tmpdir(), 'byway-doctor-')));
afterAll(() => rmSync(layout.root, { recursive: true }));

test("doctor names the snapshot's files for policies that are missing or damaged", () => {
  const [sound, peers] = [policiesPath(layout, 'sound'), peersPath(layout, 'peers-1')];
  for (const path of [sound, peers]) mkdirSync(dirname(path), { recursive: true });
  const node = { backend: 'nftables', currentAt: new Date().toISOString(), dmzNamespaces: [] };
  writeVersioned(nodePath(layout), { ...node, policyNamespaces: ['lost', 'sound'] });
  writeVersioned(sound, { policies: [], targets: [] });
  writeFileSync(peers, '{');
  expect(gatherState(layout).unusable).toEqual([
    expect.stringMatching(/lost.json .*missing/),
    expect.stringMatching(/peers-1.json is damaged/),
  ]);
});

test('uninstall deletes PeerSlices with their CRD, and never MultiNetworkPolicies', () => {
  expect(OWN_RESOURCES).toContain(Resources.peerSlices);
  expect(OWN_RESOURCES).not.toContain(Resources.policies);
});
