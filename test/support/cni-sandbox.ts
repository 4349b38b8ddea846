import { Annotation } from '../../src/model/api/names';
import type { CniNode } from './cni-node';

export const SERVICE_ADDRESS = '10.96.0.50';

/** One pod's namespace on a `CniNode`, and the runtime's calls for it. */
export class Sandbox {
  constructor(
    readonly node: CniNode,
    readonly id: string,
    readonly netns: string,
    readonly networks: unknown,
  ) {}

  get prevResult() {
    return {
      cniVersion: '1.0.0',
      interfaces: [{ name: 'eth0', mac: '02:00:00:00:00:01', sandbox: this.netns }],
      ips: [{ address: '10.244.1.2/24', gateway: '10.244.1.1', interface: 0 }],
      routes: [{ dst: '0.0.0.0/0' }],
    };
  }

  get env() {
    const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=pod-${this.id};K8S_POD_UID=uid-${this.id}`;
    return { CNI_CONTAINERID: this.id, CNI_NETNS: this.netns, CNI_IFNAME: 'eth0', CNI_ARGS };
  }

  get annotations() {
    const { networks } = this;
    return { [Annotation.Networks]: typeof networks === 'string' ? networks : JSON.stringify(networks) };
  }

  call(verb, config = {}, env = {}, prefix: string[] = []) {
    const runtimeConfig = { 'io.kubernetes.cri.pod-annotations': this.annotations };
    const base = {
      cniVersion: '1.0.0',
      name: 'cluster',
      type: 'byway',
      prevResult: this.prevResult,
      runtimeConfig,
    };
    return this.node.exec({ ...this.env, CNI_COMMAND: verb, ...env }, { ...base, ...config }, prefix);
  }

  run(command) {
    return this.node.site.run(['nsenter', `--net=${this.netns}`, 'sh', '-ec', command]);
  }

  /** Its links other than `lo`, each with its global addresses. */
  async links() {
    const links = JSON.parse(await this.run('ip -json address')).filter(({ ifname }) =>
      /^(net|eth|if)/.test(ifname),
    );
    const globals = (link) =>
      link.addr_info.filter(({ scope }) => scope === 'global').map(({ local }) => local);
    return Object.fromEntries(links.map((link) => [link.ifname, globals(link)]));
  }

  /** Whether it has Byway's table, and the route to the Service. */
  async programmed(address = SERVICE_ADDRESS) {
    const shown = await this.run('nft list tables; ip route');
    return { rules: shown.includes('byway'), route: shown.includes(`${address} `) };
  }

  /** Removes the namespace without telling any plugin. */
  async destroy() {
    await this.node.site.run(['sh', '-ec', 'umount -l $0; rm $0', this.netns]);
  }
}
