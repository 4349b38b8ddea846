import { describeError } from '../model/errors';
import { describeProblem, printable } from '../model/problem';
import { MULTUS_RESTART_MS } from '../model/npwg/multus';
import { AppendedPlugins } from './meshes';
import { binaryPath, PluginBinary } from './plugin-binary';
import { keepOnly } from './own-files';
import { existsOnHost } from './paths';
import { planInstall, type ClusterHints, type InstallPlan, type InstallSettings } from './plan';
import { keepPointer } from './pointer';
import { type CniConfigs, readCniConfigs } from './cni-configs';

export interface InstallOutcome {
  /** The node as it is afterwards. */
  readonly cniConfigs: CniConfigs;
  /** What was changed, as sentences. */
  readonly done: readonly string[];
  /** Why the plugin is not where it should be, with the cure. */
  readonly problem?: string;
}

/** Puts the plugin on a node. Each `sync` starts from the files as they are. */
export class Installer {
  readonly #binary: PluginBinary;
  readonly #appended = new AppendedPlugins();
  #multusSeenAtMs = -Infinity;

  constructor(
    executable: string,
    private readonly settings: InstallSettings,
  ) {
    this.#binary = new PluginBinary(executable, settings);
  }

  async sync(hints: ClusterHints): Promise<InstallOutcome> {
    const wasWrapped = readCniConfigs(this.settings).multus?.wraps !== undefined;
    const first = await this.#pass(hints);
    if (!wasWrapped || first.problem !== undefined) return first;
    // That pass corrected Multus's file, which may have an auxiliary chain to join.
    const second = await this.#pass(hints);
    return { ...second, done: [...first.done, ...second.done] };
  }

  async #pass(hints: ClusterHints): Promise<InstallOutcome> {
    const { settings } = this;
    const done: string[] = [];
    const problems: string[] = [];
    const note = (error: unknown): void => void problems.push(describeError(error));
    let cniConfigs = readCniConfigs(settings);
    let plan = this.#plan(cniConfigs, hints);
    // Also without a file of Byway's: under Multus, attachments may name the plugin.
    if (settings.placement !== 'none' && !plan.problem) {
      if (await this.#binary.install().catch(note)) done.push(`installed ${binaryPath(settings)}`);
      // Copying takes a while. An older binary will do, but a file that names none would stop every pod.
      cniConfigs = readCniConfigs(settings);
      plan = existsOnHost(settings.hostRoot, binaryPath(settings)) ? this.#plan(cniConfigs, hints) : {};
    }
    if (plan.problem) problems.push(describeProblem(plan.problem));
    try {
      done.push(...keepOnly(plan.file, cniConfigs, settings));
      done.push(...keepPointer(settings));
    } catch (error) {
      note(error);
    }
    const [problem] = problems.map(printable);
    return { cniConfigs: readCniConfigs(settings), done: done.map(printable), problem };
  }

  #plan(cniConfigs: CniConfigs, hints: ClusterHints): InstallPlan {
    const nowMs = performance.now();
    if (cniConfigs.multus) this.#multusSeenAtMs = nowMs;
    const multus = hints.multus === true || nowMs - this.#multusSeenAtMs < MULTUS_RESTART_MS;
    return planInstall(cniConfigs, this.settings, { ...hints, multus }, this.#appended.departed(cniConfigs));
  }
}
