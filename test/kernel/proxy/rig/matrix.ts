import { spawnSync } from 'node:child_process';
import { FAMILIES, type Family } from '../../../../src/model/address';
import { BACKEND_NAMES, type BackendName } from '../../../../src/proxy/backend';
import { LAB_ENV } from '../../../lab/command';
import { BywayNode } from './byway';

/** Asks the back end's own program, in a namespace that ends with it. */
function runsHere(backend: BackendName) {
  const command =
    backend === 'nftables' ? 'nft list ruleset' : `${backend} -t nat -A OUTPUT -j DNAT --to 10.0.0.1`;
  const env = { ...LAB_ENV, XTABLES_LOCKFILE: '/proc/self/ns/net' };
  return spawnSync('unshare', ['--net', ...command.split(' ')], { env }).status === 0;
}

/** The back ends that this kernel can't run. In CI none may be missing. */
export const MISSING = process.env.CI === 'true' ? [] : BACKEND_NAMES.filter((name) => !runsHere(name));

export function describeOneBackend(backend: BackendName, body: () => void) {
  if (MISSING.includes(backend)) describe.skip(`${backend} (needs root, and a kernel that has it)`, body);
  else describe(backend, body);
}

export function describeEachBackend(body: (backend: BackendName) => void) {
  for (const backend of BACKEND_NAMES) describeOneBackend(backend, () => body(backend));
}

/** Runs the tests on every back end and in both families. Each test starts with no pod and no Service. */
export function describeEachDataPlane(
  body: (node: () => BywayNode, family: Family, backend: BackendName) => void,
) {
  describeEachBackend((backend) => {
    let node: BywayNode;
    beforeAll(async () => void (node = await BywayNode.create(backend)));
    afterEach(() => node.reset());
    describe.each(FAMILIES)('%s', (family) => body(() => node, family, backend));
  });
}
