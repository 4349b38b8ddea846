import type { InstallOutcome } from '../install/installer';
import { isPatchedByIstio } from '../install/meshes';
import { ownFiles } from '../install/own-files';
import type { NodePaths } from '../install/paths';
import { configsToEdit } from '../install/plugin-users';
import { recordInstall, wrongPaths } from '../install/wrong-paths';
import { AgentReport } from '../model/api/agent-lease';
import { describeProblem } from '../model/problem';
import type { LeaseWriter } from './lease';

/** Says what would hold up an uninstaller here, so that `byway uninstall --cluster` can stop before it changes anything. */
export function reportForUninstall(
  leaseWriter: LeaseWriter,
  paths: NodePaths,
  { cniConfigs, problem }: InstallOutcome,
): void {
  recordInstall(paths, problem === undefined);
  const wrong = wrongPaths(paths);
  leaseWriter.report(AgentReport.WrongPaths, wrong && describeProblem(wrong));
  const own = ownFiles(cniConfigs, paths);
  const others = configsToEdit(cniConfigs).filter((path) => !own.includes(path));
  leaseWriter.report(AgentReport.OthersConfigs, others.length > 0 ? JSON.stringify(others) : undefined);
  leaseWriter.report(AgentReport.Istio, isPatchedByIstio(cniConfigs) ? 'true' : undefined);
}
