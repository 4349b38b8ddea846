import { existsSync, readFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { ROOT } from '../../../build/paths';
import { createCgroups, inCgroups } from '../../lab/cgroups';
import { run } from '../../lab/command';
import { Site } from '../../lab/site';
import { eventually } from '../../support/eventually';
import { describeEachDataplane } from '../proxy/rig/matrix';
import { Namespace } from '../proxy/rig/namespace';

let site, script;
let serial = 0;
beforeAll(async () => {
  site = await Site.start();
  script = join(site.directory, 'load-rules.js');
  buildSync({
    entryPoints: [join(__dirname, 'load-rules.ts')],
    outfile: script,
    bundle: true,
    platform: 'node',
    // Where the addon is looked for.
    define: { __dirname: JSON.stringify(join(ROOT, 'src/linux')) },
  });
});
afterAll(() => site?.remove());

function kernelBytes(cgroups) {
  const read = (name) =>
    cgroups
      .map((cgroup) => join(cgroup, name))
      .filter(existsSync)
      .map((file) => readFileSync(file, 'utf8'))[0];
  return Number(read('memory.kmem.usage_in_bytes') ?? /^kernel (\d+)/m.exec(read('memory.stat'))[1]);
}

/** The writer has ended by the time that its cgroup is read, so the rules and routes are all that is left in it. */
async function load(shape) {
  const pod = await Namespace.create();
  await pod.ip(
    'link add net1 up type veth peer name peer',
    'link set peer up',
    'address add 10.11.0.1/16 dev net1',
    'address add fd00:b::1/64 dev net1 nodad',
  );
  const cgroups = createCgroups(site.directory, `writer-${++serial}`);
  const input = JSON.stringify({ ...shape, path: pod.path, lock: join(site.directory, `lock-${serial}`) });
  const env = { XTABLES_LOCKFILE: pod.path };
  const estimate = Number(await run(inCgroups(cgroups, [process.execPath, script, input]), { env }));
  return { estimate, measure: () => kernelBytes(cgroups) };
}

const USUAL = { family: 'IPv4', services: 1000, ports: 1, backends: 10 };
const SHAPES = {
  nftables: [
    USUAL,
    { family: 'IPv6', services: 200, ports: 10, backends: 20 },
    { ...USUAL, services: 0, peers: 10_000 },
  ],
  'iptables-nft': [{ ...USUAL, services: 300, affinitySeconds: 60 }],
  'iptables-legacy': [{ ...USUAL, family: 'IPv6' }],
};

const isCharged = release().localeCompare('5.19', 'en', { numeric: true }) >= 0;
const whereCharged = isCharged ? describe : describe.skip;

whereCharged('from Linux 5.19, which charges a cgroup for rules', () => {
  describeEachDataplane((dataplane) => {
    test.each(SHAPES[dataplane])("the estimate is near the kernel's own count for %j", async (shape) => {
      const { estimate, measure } = await load({ ...shape, dataplane });
      // The kernel frees what the writer's process had a moment after its end.
      await eventually(() => {
        expect(estimate / measure()).toBeGreaterThan(2 / 3);
        expect(estimate / measure()).toBeLessThan(3 / 2);
      });
    });
  });
});
