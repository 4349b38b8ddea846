/**
 * What other programs do to a node's CNI directories, as their sources have it: Linkerd's CNI plugin 1.6 and 1.7,
 * Istio before and from 1.27, Cilium's chaining mode, and Multus 4.3.0.
 *
 * `start` and `stop` yield wherever another program could get in. `react` is what a running one does after a change.
 */
import * as fs from 'node:fs';
import type { ScratchNode } from './node';

/** Go and jq lay a file out otherwise than Byway does. */
function withSortedKeys(value) {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (typeof value !== 'object' || value === null) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, withSortedKeys(value[key])]));
}

export abstract class OtherInstaller {
  abstract readonly type: string;

  constructor(protected readonly node: ScratchNode) {}

  *start() {
    this.node.write(`bin/${this.type}`, '');
    yield;
    this.react();
  }

  abstract react(): void;

  abstract stop(): Generator;

  *restart() {
    yield* this.stop();
    yield* this.start();
  }

  protected files(pattern = /\.conf(list)?$/) {
    return fs
      .readdirSync(this.node.path('net.d'))
      .filter((name) => pattern.test(name))
      .sort();
  }

  protected text(file) {
    return fs.readFileSync(this.node.path(`net.d/${file}`), 'utf8');
  }

  protected read(file) {
    return JSON.parse(this.text(file));
  }

  protected write(file, config) {
    this.node.write(`net.d/${file}`, withSortedKeys(config));
  }

  protected remove(path) {
    fs.rmSync(this.node.path(path), { force: true });
  }

  /** Takes its entry out of a file, and appends these. */
  protected replaceEntry(file, ...entries) {
    const config = this.read(file);
    const others = config.plugins.filter(({ type }) => type !== this.type);
    this.write(file, { ...config, plugins: [...others, ...entries] });
  }
}

export class Linkerd extends OtherInstaller {
  readonly type = 'linkerd-cni';
  #written = new Map();

  react() {
    for (const file of this.files().filter((name) => this.text(name) !== this.#written.get(name))) {
      this.replaceEntry(file, { type: this.type, name: this.type, linkerd: { 'proxy-uid': 2102 } });
      this.#written.set(file, this.text(file));
    }
  }

  *stop() {
    this.#written.clear();
    for (const file of this.files()) {
      if (this.files().includes(file)) this.replaceEntry(file);
      yield;
    }
    this.remove(`bin/${this.type}`);
  }
}

/** Before 1.27 it moves on to whichever file is first. */
export class OlderIstio extends OtherInstaller {
  readonly type = 'istio-cni';
  protected file;

  protected choose() {
    return this.files()[0];
  }

  react() {
    const before = this.file;
    this.file = this.choose();
    if (!this.files().includes(this.file)) return;
    if (this.file !== before || !this.read(this.file).plugins.some(({ type }) => type === this.type))
      this.replaceEntry(this.file, { type: this.type, name: this.type });
  }

  *stop() {
    if (this.files().includes(this.file)) this.replaceEntry(this.file);
    this.file = undefined;
    yield;
    this.remove(`bin/${this.type}`);
  }
}

export class Istio extends OlderIstio {
  protected override choose() {
    return this.file ?? super.choose();
  }
}

/** In ambient mode a pod that is being replaced cleans nothing up. */
export class AmbientIstio extends Istio {
  override *restart() {
    this.file = undefined;
    yield* this.start();
  }
}

const CILIUM_FILE = '05-cilium.conflist';

export class ChainingCilium extends OtherInstaller {
  readonly type = 'cilium-cni';
  exclusive = false;

  override *start() {
    yield* super.start();
    this.#copy();
  }

  override *restart() {
    yield* this.start();
  }

  /** Only an exclusive one watches the directory. */
  react() {
    if (!this.exclusive) return;
    this.#copy();
    for (const file of this.files().filter((name) => name !== CILIUM_FILE))
      fs.renameSync(this.node.path(`net.d/${file}`), this.node.path(`net.d/${file}.cilium_bak`));
  }

  *stop() {
    this.remove(`net.d/${CILIUM_FILE}`);
    yield;
    this.remove(`bin/${this.type}`);
  }

  #copy() {
    const config = this.read(this.files(/\.(conflist|cilium_bak)$/).find((name) => name !== CILIUM_FILE));
    const at = config.plugins.findIndex(({ type }) => type === this.type);
    config.plugins[at < 0 ? config.plugins.length : at] = {
      type: this.type,
      'chaining-mode': 'generic-veth',
    };
    const text = JSON.stringify(config);
    if (!this.files().includes(CILIUM_FILE) || this.text(CILIUM_FILE) !== text)
      this.node.write(`net.d/${CILIUM_FILE}`, text);
  }
}

export class ThickMultus extends OtherInstaller {
  readonly type = 'multus-shim';
  settings = {};

  override *start() {
    yield* super.start();
    const primary = this.files().find((name) => !name.startsWith('00-multus'));
    const head = { cniVersion: '0.3.1', name: 'multus-cni-network', type: this.type };
    this.write('00-multus.conf', {
      ...head,
      clusterNetwork: `/host/etc/cni/net.d/${primary}`,
      ...this.settings,
    });
  }

  react() {}

  *stop() {
    this.remove('net.d/00-multus.conf');
    yield;
  }
}

export class ThinMultus extends OtherInstaller {
  readonly type = 'multus';

  override *start() {
    yield* super.start();
    const delegates = [this.read(this.files().find((name) => !name.startsWith('00-multus')))];
    const plugins = [{ type: this.type, delegates }];
    this.write('00-multus.conflist', { cniVersion: '1.0.0', name: 'multus-cni-network', plugins });
  }

  react() {}

  *stop() {
    yield;
  }
}
