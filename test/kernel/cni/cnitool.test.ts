import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { useCniHost } from '../../support/cni-node';
import { describeWithTool } from '../../support/tools';

describeWithTool('cnitool', "under the CNI project's cnitool", () => {
  const newNode = useCniHost();

  test.each(['0.4.0', '1.0.0'])("ADD, CHECK and DEL at %s, among Debian's plugins", async (cniVersion) => {
    const node = newNode().define('data').publish('data');
    symlinkSync(EXECUTABLE, join(node.directory, 'bin', 'byway'));
    const ipam = { ...node.ipam, ranges: [[{ subnet: '10.244.1.0/24' }]] };
    const plugins = [
      // A bridge for each run: a used one changes its MAC, which fails the bridge plugin's CHECK.
      { type: 'bridge', bridge: `cni-${cniVersion}`, isDefaultGateway: true, ipam },
      { type: 'portmap', capabilities: { portMappings: true } },
      { type: 'byway', stateDir: node.stateDir, capabilities: { 'io.kubernetes.cri.pod-annotations': true } },
      { type: 'bandwidth', ingressRate: 8_000_000, ingressBurst: 800_000 },
      { type: 'tuning', sysctl: { 'net.ipv4.conf.eth0.arp_notify': '1' } },
    ];
    writeFileSync(
      join(node.directory, '10.conflist'),
      JSON.stringify({ cniVersion, name: 'cluster', plugins }),
    );
    const pod = await node.sandbox();
    const cnitool = (verb) => {
      // CHECK of portmap 1.1 fails on any mapping: it seeks IPv4 rules among the IPv6 ones.
      const portMappings =
        verb === 'check' ? [] : [{ hostPort: 18080, containerPort: 8080, protocol: 'tcp' }];
      const env = {
        NETCONFPATH: node.directory,
        CNI_PATH: node.cniPath,
        CNI_ARGS: `IgnoreUnknown=1;${pod.env.CNI_ARGS}`,
        CAP_ARGS: JSON.stringify({ 'io.kubernetes.cri.pod-annotations': pod.annotations, portMappings }),
      };
      return node.site.run(['cnitool', verb, 'cluster', pod.netns], { env });
    };

    expect(JSON.parse(await cnitool('add')).ips).toMatchObject([{ address: '10.244.1.2/24' }]);
    expect(await pod.links()).toEqual({ eth0: ['10.244.1.2'], net1: [`${node.subnet}.2`] });
    expect(await pod.programmed()).toEqual({ rules: true, route: true });
    await cnitool('check');
    await pod.run('nft flush ruleset');
    await expect(cnitool('check')).rejects.toThrow('rules were removed or changed');
    await cnitool('del');
    expect([await pod.links(), node.leftovers()]).toEqual([{}, []]);
  });
});
