import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './paths';
import { toolPath } from './setup/cache';
import { KUBERNETES_VERSION } from './setup/requirements';

export const CHART = join(ROOT, 'conf/chart');
export const CHART_CRDS = join(CHART, 'crds');
const CRDS = join(ROOT, 'conf/crds');

/** What `CHART_CRDS` is to hold, by file name. They are copies, as Flux and npm drop a symbolic link. */
export function chartCrds(): Record<string, string> {
  return Object.fromEntries(readdirSync(CRDS).map((name) => [name, readFileSync(join(CRDS, name), 'utf8')]));
}

/** The files that are generated from the chart, each with Helm's arguments. */
export const GENERATED: Readonly<Record<string, readonly string[]>> = {
  'conf/byway.yaml': ['--include-crds'],
  'conf/uninstall.yaml': ['--set', 'uninstall=true', '--show-only', 'templates/agent.yaml'],
  'conf/hide-primary-addresses.yaml': mutatingPolicies('v1'),
  'conf/hide-primary-addresses-v1beta1.yaml': mutatingPolicies('v1beta1'),
};

/** A plain manifest can't ask which version the API server has, so each gets a file. */
function mutatingPolicies(version: string): string[] {
  const kind = `admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`;
  return ['--api-versions', kind, '--show-only', 'templates/hide-primary-addresses.yaml'];
}

/** What `helm template` makes of the chart. */
export function renderChart(args: readonly string[]): string {
  const command = [
    'template',
    'byway',
    CHART,
    '--namespace=kube-system',
    '--kube-version',
    KUBERNETES_VERSION,
  ];
  const text = execFileSync(toolPath('helm'), [...command, ...args], { encoding: 'utf8', stdio: 'pipe' });
  const documents = text.split(/^---\n/m).map((document) => document.replace(/^# Source: .*\n/, '').trim());
  const heading = '# Generated from conf/chart and conf/crds by `npm run manifest`. Edit those.';
  return `${heading}\n${documents.filter((document) => document !== '').join('\n---\n')}\n`;
}
