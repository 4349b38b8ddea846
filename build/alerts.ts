import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHART } from './chart';

/** The chart's alerts as a plain rule file, for a Prometheus without the Operator. */
export const ALERTS = 'conf/alerts.yaml';

export function alertsFile(): string {
  const rules = readFileSync(join(CHART, 'files/alerts.yaml'), 'utf8');
  return `# Copied from conf/chart/files/alerts.yaml by \`npm run manifest\`. Edit that.\n${rules}`;
}
