import { chmodSync } from 'node:fs';
import type { Gauge } from 'prom-client';
import { type CniConfigs, placementIn, readCniConfigs } from '../install/cni-configs';
import { CniDirectoryWatcher } from '../install/cni-directory-watcher';
import { Installer, type InstallOutcome } from '../install/installer';
import type { InstallSettings } from '../install/plan';
import { entriesInForce } from '../install/plugin-entries';
import { AgentReport } from '../model/api/agent-lease';
import { PLUGIN_TYPE } from '../model/api/names';
import { describeError } from '../model/errors';
import type { AgentContext } from './context';
import type { LeaseWriter } from './lease';
import { OtherCnis } from './other-cnis';
import { reportForUninstall } from './uninstall-report';
import type { SnapshotWriter } from './view/snapshot-writer';

export interface InstallationOptions extends InstallSettings {
  /** What to install. Without it the agent only reports what it finds. */
  readonly executable?: string;
}

/** Keeps the plugin on the node, and says on the Lease where it is. */
export class Installation {
  readonly #watcher: CniDirectoryWatcher;
  readonly #installing?: {
    readonly installer: Installer;
    readonly otherCnis: OtherCnis;
    readonly inPlace: Gauge;
  };
  /** Whether the caches are synced and the snapshot is written. No new conflist appears before. */
  #isCurrent = false;
  #problem: string | undefined;
  #attaches = false;
  readonly #attachesHandlers: (() => void)[] = [];
  #warningCount = 0;

  constructor(
    private readonly context: AgentContext,
    private readonly leaseWriter: LeaseWriter,
    snapshotWriter: SnapshotWriter,
    private readonly options: InstallationOptions,
  ) {
    this.#watcher = new CniDirectoryWatcher(options, (signal) => this.#sync(signal));
    if (options.executable === undefined) return;
    const otherCnis = new OtherCnis(context, this.#watcher.wake);
    const inPlace = context.metrics.gauge('plugin_in_place', 'Whether the plugin is where it should be.');
    this.#installing = { installer: new Installer(options.executable, options), otherCnis, inPlace };
    context.readiness.set('plugin', false);
    void snapshotWriter.written.then(() => {
      this.#isCurrent = true;
      this.#watcher.wake();
    });
  }

  /** Whether Byway attaches pods' networks on this node, and Multus doesn't. */
  get attaches(): boolean {
    return this.#attaches;
  }

  onAttachesChange(handler: () => void): void {
    this.#attachesHandlers.push(handler);
  }

  /** Needs no API server: an earlier agent's conflist must follow the primary's, which a boot rewrites. */
  run(signal: AbortSignal): Promise<void> {
    // The kubelet makes a host path for all to read.
    if (this.#installing) chmodSync(this.context.layout.root, 0o700);
    return this.#watcher.run(signal);
  }

  async #sync(signal: AbortSignal): Promise<void> {
    const { log, readiness } = this.context;
    const isCurrent = this.#isCurrent;
    let problem: string | undefined;
    try {
      const outcome = await this.#install(signal);
      if (outcome === undefined) return;
      const { cniConfigs, done } = outcome;
      ({ problem } = outcome);
      for (const change of done) log.info(change);
      this.#report(cniConfigs);
      if (this.#installing) reportForUninstall(this.leaseWriter, this.options, outcome);
    } catch (error) {
      problem = describeError(error);
    }
    if (!this.#installing) return;
    if (problem !== undefined && problem !== this.#problem)
      log.error({ problem }, 'the plugin is not in place');
    this.#problem = problem;
    this.leaseWriter.report(AgentReport.InstallProblem, problem);
    this.#installing.inPlace.set(problem === undefined ? 1 : 0);
    readiness.set('plugin', isCurrent && problem === undefined);
  }

  #report(cniConfigs: CniConfigs): void {
    const { leaseWriter } = this;
    const { attaches, globalNamespaces, warnings } = entriesInForce(cniConfigs);
    leaseWriter.report(AgentReport.Placement, placementIn(cniConfigs));
    // A directory without any plugin is not the runtime's, or is out of the agent's sight.
    const lacksBinary = cniConfigs.binaries.length > 0 && !cniConfigs.binaries.includes(PLUGIN_TYPE);
    leaseWriter.report(AgentReport.NoBinary, lacksBinary ? 'true' : undefined);
    leaseWriter.report(AgentReport.Multus, cniConfigs.multus && (cniConfigs.multus.thick ? 'thick' : 'thin'));
    leaseWriter.report(AgentReport.Isolation, globalNamespaces && JSON.stringify(globalNamespaces));
    this.#warningCount = Math.max(this.#warningCount, warnings.length);
    for (let index = 0; index < this.#warningCount; index++)
      leaseWriter.setWarning(`entry-${index}`, warnings[index]);
    if (attaches === this.#attaches) return;
    this.#attaches = attaches;
    for (const handler of this.#attachesHandlers) handler();
  }

  async #install(signal: AbortSignal): Promise<InstallOutcome | undefined> {
    const cniConfigs = readCniConfigs(this.options);
    if (!this.#installing) return { cniConfigs, done: [] };
    if (!this.#isCurrent && !cniConfigs.own) return undefined;
    const { installer, otherCnis } = this.#installing;
    return installer.sync(await otherCnis.hints(cniConfigs, signal));
  }
}
