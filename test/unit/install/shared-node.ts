import * as fs from 'node:fs';
import { Installer } from '../../../src/install/installer';
import { uninstall } from '../../../src/install/uninstall';
import { ScratchNode } from './node';
import type { OtherInstaller } from './other-installers';

const MAX_ROUNDS = 6;

/** A node where Byway's installer and others take turns, until none of them has anything left to write. */
export class SharedNode extends ScratchNode {
  readonly running = new Set<OtherInstaller>();
  /** All that Byway has printed. */
  readonly output: string[] = [];
  problem;
  waitingFor: readonly string[] = [];
  #byway = async () => {};

  /** With `isQuick`, Byway reacts between any two steps of another's. Otherwise only after the last. */
  constructor(private readonly isQuick = true) {
    super();
    fs.rmSync(this.path('bin/cilium-cni'));
    this.write('bin/portmap', '');
  }

  /** Also what a restart of the agent does. */
  installByway(settings = {}) {
    const installer = new Installer(this.executable, { ...this.settings, ...settings });
    this.#byway = async () => {
      const { done, problem } = await installer.sync({});
      this.output.push(...done);
      this.problem = problem;
    };
    return this.settle();
  }

  uninstallByway() {
    const paths = { hostRoot: this.root, cniBinDir: '/bin', cniConfDir: '/net.d', stateDir: '/state' };
    this.#byway = async () => {
      const { done, waitingFor } = await uninstall(paths, { settleMs: 0 });
      this.output.push(...done);
      this.waitingFor = waitingFor;
    };
    return this.settle();
  }

  stopAgent() {
    this.#byway = async () => {};
  }

  /** Has another installer `start`, `stop` or `restart`. */
  async have(other: OtherInstaller, action) {
    this.running.delete(other);
    const steps = other[action]();
    while (!steps.next().done) {
      if (!this.isQuick) continue;
      expect(this.missingIn(this.configs()[0])).toEqual([]);
      await this.#byway();
    }
    if (this.isQuick) expect(this.missingIn(this.configs()[0])).toEqual([]);
    if (action !== 'stop') this.running.add(other);
    await this.settle();
  }

  async settle() {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const before = this.#texts();
      await this.#byway();
      const between = this.#texts();
      for (const other of this.running) other.react();
      if (before === between && between === this.#texts()) return;
    }
    throw new Error(`the files still change after ${MAX_ROUNDS} rounds: ${this.#texts()}`);
  }

  /** In the order that a runtime reads them. */
  configs() {
    return this.list('net.d').filter((name) => /^[^/]+\.conf(list)?$/.test(name));
  }

  /** The plugins that a new pod gets. */
  chain(file = this.configs()[0]) {
    const config = this.read(`net.d/${file}`);
    return (config.plugins ?? [config]).map(({ type }) => type);
  }

  missingIn(file) {
    return this.chain(file).filter((type) => !fs.existsSync(this.path(`bin/${type}`)));
  }

  #texts() {
    return this.configs()
      .map((name) => `${name}: ${fs.readFileSync(this.path(`net.d/${name}`), 'utf8')}`)
      .join('\n');
  }
}
