import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Argv } from './command';

const ROOT = '/sys/fs/cgroup';
const KUBELET_CONTROLLERS = ['cpu', 'cpuset', 'memory', 'pids', 'hugetlb'];

const isV2 = (): boolean => fs.existsSync(join(ROOT, 'cgroup.controllers'));
const words = (file: string): string[] => fs.readFileSync(file, 'utf8').split(/\s+/).filter(Boolean);

/** Makes a cgroup in every hierarchy, and lists them in the site's directory for site.sh to remove. */
export function createCgroups(siteDirectory: string, name: string): string[] {
  const parents = isV2() ? [delegatingRoot(siteDirectory)] : ownV1Cgroups();
  return parents.map((parent) => {
    const cgroup = join(parent, `${basename(siteDirectory)}-${name}`);
    fs.appendFileSync(join(siteDirectory, 'cgroups'), `${cgroup}\n`);
    makeCgroup(cgroup);
    return cgroup;
  });
}

/**
 * Hands the cgroups over to a kubelet, and returns those for the node's own processes. As in systemd's `system.slice`,
 * those compete with the pods as one, and not each thread by itself. v2 also needs that to pass controllers on.
 */
export function delegate(cgroups: readonly string[]): readonly string[] {
  return cgroups.map((cgroup) => {
    const leaf = join(cgroup, 'daemons');
    makeCgroup(leaf);
    // A process that hasn't moved yet may fork.
    for (let pids; (pids = words(join(cgroup, 'cgroup.procs'))).length > 0;) {
      for (const pid of pids) fs.writeFileSync(join(leaf, 'cgroup.procs'), pid);
    }
    for (const controller of isV2() ? words(join(cgroup, 'cgroup.controllers')) : []) {
      fs.writeFileSync(join(cgroup, 'cgroup.subtree_control'), `+${controller}`);
    }
    return leaf;
  });
}

function makeCgroup(cgroup: string): void {
  fs.mkdirSync(cgroup);
  // A new v1 cpuset is empty, and takes no process.
  for (const file of ['cpuset.cpus', 'cpuset.mems']) {
    const inherited = join(dirname(cgroup), file);
    if (!isV2() && fs.existsSync(inherited)) fs.writeFileSync(join(cgroup, file), fs.readFileSync(inherited));
  }
}

/** The command that runs `argv` in these cgroups. */
export function inCgroups(cgroups: readonly string[], argv: Argv): string[] {
  const script = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
  return ['sh', '-c', script, 'sh', ...cgroups, '--', ...argv];
}

/** Below these, any limit on the caller holds for the nodes too. */
function ownV1Cgroups(): string[] {
  const lines = fs.readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([a-z_,]+):(.*)$/gm);
  return [...lines].map(([, controllers, path]) => {
    const mount = join(ROOT, controllers!);
    // A container may have only its own cgroup mounted.
    return fs.existsSync(join(mount, path!)) ? join(mount, path!) : mount;
  });
}

/** The caller's v2 cgroup has processes, so nodes go below the root. site.sh undoes what is enabled here. */
function delegatingRoot(siteDirectory: string): string {
  const control = join(ROOT, 'cgroup.subtree_control');
  const available = words(join(ROOT, 'cgroup.controllers'));
  for (const controller of KUBELET_CONTROLLERS) {
    if (!available.includes(controller) || words(control).includes(controller)) continue;
    try {
      fs.writeFileSync(control, `+${controller}`);
    } catch (cause) {
      throw new Error(`enable ${controller} in ${control}, as the test cluster's kubelets need`, { cause });
    }
    fs.appendFileSync(join(siteDirectory, 'controllers'), `-${controller} `);
  }
  return ROOT;
}
