import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findPrograms, setSearchPath, SYSTEM_PATH } from '../../../src/linux/search-path';
import { FAMILIES } from '../../../src/model/net/address';
import { DATAPLANE_NAMES, type DataplaneName } from '../../../src/proxy/dataplane';
import { NOTHING } from '../../../src/proxy/section';
import { dataplaneNamed, firstUsableDataplane } from '../../../src/proxy/select-dataplane';
import { withPolicy } from '../../../src/proxy/with-policy';
import { programFromSnapshot, unprogram } from '../../../src/sandbox/program-from-snapshot';
import { seen, startLoad } from '../../lab/traffic';
import { BywayNode, type Pod } from './rig/byway';
import { answer, fate } from './rig/fate';
import { describeEachDataplane, MISSING } from './rig/matrix';
import { Namespace } from './rig/namespace';
import { TestService } from './rig/objects';
import { scratchDirectory } from './rig/programs';
import { kernelState } from './rig/state';

const TABLES = 'nft list tables; cat /proc/net/ip_tables_names /proc/net/ip6_tables_names';

afterEach(() => setSearchPath(SYSTEM_PATH));

describeEachDataplane((name) => {
  test('probing, reading and removing leave no trace in a namespace', async () => {
    const namespace = await Namespace.create();
    const dataplane = withPolicy(await dataplaneNamed(name));
    expect(await dataplane.isUsable(namespace.netns)).toBe(true);
    const names = NOTHING.map((section) => section.name);
    expect(await dataplane.readDigests(namespace.netns, names)).toEqual(
      NOTHING.map((section) => dataplane.digestOf(section)),
    );
    for (const section of NOTHING) await dataplane.apply(namespace.netns, undefined, section);
    expect(await namespace.sh(TABLES)).toBe('');
  });

  test('a pod that outgrows the room made for it has all its Services', async () => {
    const node = await BywayNode.create(name);
    const [a, b] = node.secondary.servers('IPv4');
    const services = Array.from({ length: name === 'nftables' ? 1600 : 400 }, () => new TestService('IPv4'));
    await node.publish(...services[0].objects([a]));
    const pod = await node.pod();
    await node.publish(...services.flatMap((service, index) => service.objects([index % 2 ? b : a])));
    expect(pod.how).toBe(name === 'nftables' ? 'whole' : 'difference');
    await node.publish(services[0].slice([b]));
    expect(pod.how).toBe('difference');
    for (const [index, backend] of [
      [0, b],
      [16, a],
      [255, b],
      [398, a],
      [399, b],
    ] as const) {
      expect(await fate(pod.namespace, services[index], {}, 1)).toEqual([backend]);
    }
    expect(await pod.check()).toEqual([]);
    await node.reset();
  });
});

(MISSING.length > 0 ? describe.skip : describe)('on a kernel that has every data plane', () => {
  let node: BywayNode;
  const services = FAMILIES.map((family) => new TestService(family));
  const listedIn = (pod: Pod) => pod.locked.store.readApplied().dataplanes;
  const backendsWithRules = async (pod: Pod) => {
    const { nftables, iptables } = await kernelState(pod.namespace);
    const flavours = Object.keys(iptables).map((chain) =>
      chain.includes('-nft-') ? 'iptables-nft' : 'iptables-legacy',
    );
    return [...(nftables.others.length > 0 ? ['nftables'] : []), ...new Set(flavours)];
  };

  beforeAll(async () => void (node = await BywayNode.create('nftables')));
  beforeEach(() =>
    node.publish(...services.flatMap((web) => web.objects(node.secondary.servers(web.family)))),
  );
  afterEach(() => node.reset());

  /** Makes the node's only programs those of one flavour, under their plain names if `plain`. */
  function installOnly(flavour: string, plain = false, stems = ['iptables', 'ip6tables']) {
    const directory = scratchDirectory();
    for (const stem of stems) {
      for (const verb of ['save', 'restore']) {
        const name = `${stem}-${flavour}-${verb}`;
        symlinkSync(findPrograms(name)[0], join(directory, plain ? `${stem}-${verb}` : name));
      }
    }
    setSearchPath(`relative::${directory}`);
    return directory;
  }

  const add = (pod: Pod, backend: DataplaneName) =>
    programFromSnapshot(pod.namespace.netns, pod.lock, pod.records, { ...node.snapshot, node: { backend } });

  test('changing between any two under traffic loses nothing, and leaves no old rules', async () => {
    const pod = await node.pod();
    const loads = services.flatMap((web) =>
      [{}, { held: true }, { held: true, protocol: 'udp' } as const].map((how) =>
        startLoad(pod.namespace, { ...web, ...how, intervalMs: 2 }),
      ),
    );
    for (const index of [1, 2, 0, 2, 1, 0]) {
      await Promise.all(loads.map((load) => load.advance(5)));
      await pod.useDataplane(DATAPLANE_NAMES[index]);
      await pod.sync();
      expect(await backendsWithRules(pod)).toEqual([DATAPLANE_NAMES[index]]);
      expect(await pod.check()).toEqual([]);
    }
    const tallies = await Promise.all(loads.map((load) => load.stop()));
    expect(tallies.flatMap(({ failures }) => failures)).toEqual([]);
    expect(tallies.map((tally) => seen(tally, 'address').length)).toEqual([4, 1, 1, 4, 1, 1]);
    expect(await pod.namespace.sh('nft list tables')).toBe('table ip byway\ntable ip6 byway\n');
  });

  test.each(['nft', 'legacy'])(
    'plain iptables-restore counts as %s if that is what it is',
    async (flavour) => {
      const pod = await node.pod();
      installOnly(flavour, true);
      const backend = await firstUsableDataplane(pod.namespace.netns, ['iptables-nft', 'iptables-legacy']);
      expect(backend.name).toBe(`iptables-${flavour}`);
      await add(pod, backend.name);
      expect(await backendsWithRules(pod)).toEqual([backend.name]);
      for (const web of services) await answer(pod.namespace, web);
    },
  );

  test('the plugin works on a node with only the other flavour, and the agent then moves the pod', async () => {
    const pod = await node.barePod();
    await pod.attach(node.secondary, 'net1');
    installOnly('nft');
    await add(pod, 'iptables-legacy');
    for (const web of services) await answer(pod.namespace, web);
    expect(await pod.check()).toEqual([]);

    setSearchPath(SYSTEM_PATH);
    await pod.useDataplane('iptables-legacy');
    await pod.sync();
    expect(await backendsWithRules(pod)).toEqual(['iptables-legacy']);
  });

  test('rules that the plugin has no programs for fail no CHECK, and are left for the agent to remove', async () => {
    const pod = await node.pod();
    await add(pod, 'iptables-legacy');
    installOnly('nft');
    expect(await pod.check()).toEqual([]);
    await add(pod, 'iptables-legacy');
    expect(listedIn(pod)).toEqual(['nftables', 'iptables-legacy']);
    await unprogram(pod.namespace.netns, pod.lock);

    setSearchPath(SYSTEM_PATH);
    await unprogram(pod.namespace.netns, pod.lock);
    expect([await backendsWithRules(pod), listedIn(pod)]).toEqual([[], []]);
  });

  test('a missing or failing program is named, and the rules in force stay', async () => {
    const pod = await node.pod();
    await pod.useDataplane('iptables-nft');
    const directory = installOnly('nft', false, ['iptables']);
    await expect(pod.sync()).rejects.toThrow(
      'ip6tables-nft-restore and ip6tables-nft-save are neither on PATH nor',
    );
    for (const verb of ['save', 'restore']) {
      writeFileSync(
        join(directory, `ip6tables-nft-${verb}`),
        '#!/bin/sh\necho "out of\n memory" >&2; exit 4',
        { mode: 0o755 },
      );
    }
    await expect(pod.sync()).rejects.toThrow('run ip6tables-nft-save: out of memory');
    expect(await pod.check()).toEqual([expect.stringContaining('did not finish')]);
    for (const web of services) await answer(pod.namespace, web);

    setSearchPath(SYSTEM_PATH);
    await pod.sync();
    expect(await backendsWithRules(pod)).toEqual(['iptables-nft']);
  });

  test("a table that iptables can't read is named, not written to blindly", async () => {
    const pod = await node.pod();
    await pod.namespace.nft(
      'table ip nat { chain OUTPUT { type nat hook output priority -100; ip daddr { 10.1.1.1, 10.1.1.3 } redirect; }; }',
    );
    await pod.useDataplane('iptables-nft');
    await expect(pod.sync()).rejects.toThrow("can't read the pod's own nat table");
  });

  test("the legacy flavour locks the pod's namespace, not the host's file", async () => {
    const pod = await node.pod();
    const directory = scratchDirectory();
    const script = (verb: string) =>
      `#!/bin/sh\nreadlink "$XTABLES_LOCKFILE" >>${directory}/locks\nexec ${findPrograms(`iptables-legacy-${verb}`)[0]} "$@"`;
    for (const verb of ['save', 'restore'])
      writeFileSync(join(directory, `iptables-legacy-${verb}`), script(verb), { mode: 0o755 });
    setSearchPath(`${directory}:${SYSTEM_PATH}`);
    await add(pod, 'iptables-legacy');
    // A listing for each section, and one change.
    expect(await pod.namespace.sh(`cat ${directory}/locks`)).toBe(
      `net:[${pod.namespace.netns.identity().inode}]\n`.repeat(3),
    );
  });
});
