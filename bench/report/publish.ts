import { chownSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { growthChart, headlineChart } from './charts';
import { fillIn } from './markers';
import { DOCS, SAVED, type Saved } from './saved-results';
import { growthTable, headlineTable } from './tables';

const PAGE = join(DOCS, 'performance.md');

/** Writes the JSON, the charts, and the tables of the page. */
export async function publish(saved: Saved): Promise<void> {
  await writeFormatted(SAVED, JSON.stringify(saved));
  write(join(DOCS, 'performance.svg'), headlineChart(saved.rows));
  write(join(DOCS, 'performance-growth.svg'), growthChart(saved.rows));
  const results = `![The table's medians as bars](performance.svg)\n\n${headlineTable(saved)}`;
  const growth = `![The table's factors as bars](performance-growth.svg)\n\n${growthTable(saved.rows)}`;
  await writeFormatted(
    PAGE,
    fillIn(fillIn(readFileSync(PAGE, 'utf8'), 'results', results), 'growth', growth),
  );
}

async function writeFormatted(filepath: string, content: string): Promise<void> {
  write(filepath, await format(content, { ...(await resolveConfig(filepath)), filepath }));
}

function write(path: string, content: string): void {
  writeFileSync(path, content);
  // The benchmark runs as root, and the checkout is the user's.
  const { uid, gid } = statSync(DOCS);
  chownSync(path, uid, gid);
}
