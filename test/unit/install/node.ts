import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Installer } from '../../../src/install/installer';
import type { ClusterHints, InstallSettings } from '../../../src/install/plan';

const ENTRY = { type: 'byway', capabilities: { 'io.kubernetes.cri.pod-annotations': true } };
export const PRIMARY = {
  cniVersion: '1.0.0',
  name: 'k8s-pod-network',
  disableCheck: true,
  plugins: [{ type: 'calico', ipam: { type: 'calico-ipam' } }, { type: 'portmap' }],
};

const roots: string[] = [];
afterAll(() => roots.forEach((root) => fs.rmSync(root, { recursive: true, force: true })));

/** A node's directories in a scratch one, with a script for the executable. */
export class ScratchNode {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'byway-install-')));
  readonly executable = join(this.root, 'release');
  readonly settings: InstallSettings = {
    hostRoot: '/',
    cniBinDir: join(this.root, 'bin'),
    cniConfDir: join(this.root, 'net.d'),
    stateDir: join(this.root, 'state'),
    placement: 'auto',
  };
  /** Byway's entry, as it must be on this node. */
  readonly entry = { ...ENTRY, stateDir: this.settings.stateDir };

  constructor(configs: Record<string, object | string> = { '10-calico.conflist': PRIMARY }) {
    roots.push(this.root);
    fs.mkdirSync(this.settings.cniConfDir);
    for (const plugin of ['calico', 'cilium-cni']) this.write(`bin/${plugin}`, '');
    for (const [name, content] of Object.entries(configs)) this.write(`net.d/${name}`, content);
    this.write('release', '#!/bin/sh\n');
  }

  install(settings: Partial<InstallSettings> = {}, hints: ClusterHints = {}) {
    return new Installer(this.executable, { ...this.settings, ...settings }).sync(hints);
  }

  path(path: string): string {
    return join(this.root, path);
  }

  write(path: string, content: object | string): void {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.writeFileSync(this.path(path), typeof content === 'string' ? content : JSON.stringify(content));
  }

  read(path: string) {
    return JSON.parse(fs.readFileSync(this.path(path), 'utf8'));
  }

  list(path = ''): string[] {
    return fs.readdirSync(this.path(path), { recursive: true, encoding: 'utf8' }).sort();
  }
}

export function thickMultus(more: object = {}): object {
  const clusterNetwork = '/host/etc/cni/net.d/10-calico.conflist';
  return { cniVersion: '0.3.1', name: 'multus-cni-network', type: 'multus-shim', clusterNetwork, ...more };
}
