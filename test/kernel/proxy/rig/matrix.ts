import { spawnSync } from 'node:child_process';
import { FAMILIES, type Family } from '../../../../src/model/net/address';
import { DATAPLANE_NAMES, type DataplaneName } from '../../../../src/proxy/dataplane';
import { LAB_ENV } from '../../../lab/command';
import { BywayNode } from './byway';

/** Asks the data plane's own program, in a namespace that ends with it. */
function runsHere(dataplane: DataplaneName) {
  const command =
    dataplane === 'nftables' ? 'nft list ruleset' : `${dataplane} -t nat -A OUTPUT -j DNAT --to 10.0.0.1`;
  const env = { ...LAB_ENV, XTABLES_LOCKFILE: '/proc/self/ns/net' };
  return spawnSync('unshare', ['--net', ...command.split(' ')], { env }).status === 0;
}

/** The data planes that this kernel can't run. In CI none may be missing. */
export const MISSING = process.env.CI === 'true' ? [] : DATAPLANE_NAMES.filter((name) => !runsHere(name));

export function describeOneDataplane(dataplane: DataplaneName, body: () => void) {
  if (MISSING.includes(dataplane)) describe.skip(`${dataplane} (needs root, and a kernel that has it)`, body);
  else describe(dataplane, body);
}

export function describeEachDataplane(body: (dataplane: DataplaneName) => void) {
  for (const dataplane of DATAPLANE_NAMES) describeOneDataplane(dataplane, () => body(dataplane));
}

/** Runs the tests on every data plane and in both families. Each test starts with no pod and no Service. */
export function describeEachDataplaneAndFamily(
  body: (node: () => BywayNode, family: Family, dataplane: DataplaneName) => void,
) {
  describeEachDataplane((dataplane) => {
    let node: BywayNode;
    beforeAll(async () => void (node = await BywayNode.create(dataplane)));
    afterEach(() => node.reset());
    describe.each(FAMILIES)('%s', (family) => body(() => node, family, dataplane));
  });
}
