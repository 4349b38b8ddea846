import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as plan from './addresses';
import type { ControlPlane } from './control-plane';
import type { Daemon } from './daemon';

/** Starts CoreDNS beside the API server, where every pod's resolv.conf points. */
export async function startCoreDns(api: ControlPlane, daemon: Daemon): Promise<void> {
  const corefile = join(api.directory, 'Corefile');
  const kubernetes = `kubernetes cluster.local {\n kubeconfig ${api.pki.kubeconfig('inside')} lab\n}`;
  writeFileSync(corefile, `. {\n errors\n ${kubernetes}\n}\n`);
  await daemon.start(['coredns', '-conf', corefile]);
  await daemon.waitUntil(() => lookUp(api, 'a', 'kubernetes.default.svc.cluster.local'));
}

/** The distinct addresses, or for `srv` the ports and targets, that the lab's CoreDNS answers with. Sorted. */
export async function lookUp(api: ControlPlane, type: 'a' | 'aaaa' | 'srv', name: string): Promise<string[]> {
  const output = await api.site.run(['busybox', 'nslookup', `-type=${type}`, name, plan.API_ADDRESS]);
  const answers = output.matchAll(type === 'srv' ? /service = \d+ \d+ (.*)/g : /^Name:.*\nAddress: (.*)/gm);
  return [...new Set([...answers].map(([, answer]) => answer!))].sort();
}
