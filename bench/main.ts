import { readFileSync } from 'node:fs';
import { availableParallelism, loadavg } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { task } from '../build/task';
import { describeError } from '../src/model/errors';
import type { Scale } from './cluster/workload';
import { add } from './experiments/add';
import { addAffinity } from './experiments/add-affinity';
import { addNothing } from './experiments/add-nothing';
import { allocate } from './experiments/allocate';
import { bulk } from './experiments/bulk';
import { change } from './experiments/change';
import { connect } from './experiments/connect';
import { deadBackend } from './experiments/dead-backend';
import { delay } from './experiments/delay';
import { newIngress } from './experiments/ingress';
import { failover } from './experiments/failover';
import { gateways } from './experiments/gateways';
import { ipam, ipamMacvlan } from './experiments/ipam';
import { policy } from './experiments/policy';
import { ready } from './experiments/ready';
import { start } from './experiments/start';
import type { ExperimentName } from './measurements';
import { type Options, parseOptions } from './options';
import { announce, say } from './progress';
import { publish } from './report/publish';
import { resultOf } from './report/result';
import { type Hardware, readSaved, type Results, SAVED, thisHardware } from './report/saved-results';
import { describeResult } from './report/format';
import { describeScale, type Row, ROWS } from './rows';
import { type Experiment, Samples, Session } from './session';

const EXPERIMENTS: Readonly<Record<ExperimentName, Experiment>> = {
  'add-nothing': addNothing,
  add,
  'add-affinity': addAffinity,
  delay,
  ready,
  change,
  connect,
  bulk,
  'dead-backend': deadBackend,
  start,
  failover,
  gateways,
  ingress: newIngress,
  allocate,
  ipam,
  'ipam-macvlan': ipamMacvlan,
  policy,
};
const NEIGHBOUR_LIMIT = 'net.ipv4.neigh.default.gc_thresh3';
const NEIGHBOURS_NEEDED = 16_384;

const sameRun = (a: Row, b: Row): boolean =>
  a.experiment === b.experiment && isDeepStrictEqual(a.scale, b.scale);

/** One row for each run of an experiment, in the order in which the clusters only grow. */
function runsFor(rows: readonly Row[]): Row[] {
  return rows
    .filter((row, index) => rows.findIndex((other) => sameRun(row, other)) === index)
    .sort(
      ({ scale: a }, { scale: b }) => a.services - b.services || a.endpoints - b.endpoints || a.pods - b.pods,
    );
}

function warnAboutMachine(): void {
  const [load = 0] = loadavg();
  if (load > availableParallelism() / 2) say(`The load average is ${load.toFixed(1)}: expect noise.`);
  if (Number(readFileSync(`/proc/sys/${NEIGHBOUR_LIMIT.replaceAll('.', '/')}`, 'utf8')) < NEIGHBOURS_NEEDED)
    say(
      `The start and 250-pod rows overflow this machine's ARP table: set ${NEIGHBOUR_LIMIT}=${NEIGHBOURS_NEEDED}.`,
    );
}

function earlierResults({ save, rows }: Options, hardware: Hardware): Results {
  const saved = save ? readSaved() : undefined;
  if (saved === undefined || isDeepStrictEqual(saved.hardware, hardware)) return saved?.rows ?? {};
  if (rows === ROWS) return {};
  throw new Error(`${SAVED} is from another machine: run all rows, pass --quick, or delete it`);
}

async function measure(session: Session, run: Row, shrink: number): Promise<Results> {
  const shrunk = (of: keyof Scale): number => Math.ceil(run.scale[of] / shrink);
  const scale = {
    ...run.scale,
    services: shrunk('services'),
    pods: shrunk('pods'),
    policies: shrunk('policies'),
  };
  const samples = new Samples();
  await EXPERIMENTS[run.experiment](session, scale, samples);
  const measuredAt = new Date().toISOString();
  return Object.fromEntries(
    ROWS.filter((row) => sameRun(row, run)).map((row) => {
      const result = resultOf(row, samples.of(row.quantity));
      say(describeResult(row, result));
      return [row.name, { measuredAt, ...result }];
    }),
  );
}

task('bench', async (args) => {
  const options = parseOptions(args);
  const hardware = thisHardware();
  let results = earlierResults(options, hardware);
  warnAboutMachine();
  const session = new Session(options.proxies, options.quick);
  const runs = runsFor(options.rows);
  const failed: string[] = [];
  for (const [index, run] of runs.entries()) {
    const shrunk = options.shrink > 1 ? `, divided by ${options.shrink}` : '';
    announce(index + 1, runs.length, `${run.experiment}: ${describeScale(run.scale)}${shrunk}`);
    try {
      results = { ...results, ...(await measure(session, run, options.shrink)) };
    } catch (error) {
      say(`  ${run.name} failed: ${describeError(error)}`);
      failed.push(run.name);
      await session.stopClusters();
      continue;
    }
    if (options.save) await publish({ hardware, rows: results });
  }
  await session.stopClusters();
  if (failed.length > 0) throw new Error(`nothing new was measured for ${failed.join(', ')}`);
  say(options.save ? 'Saved in docs/performance.md, beside its JSON and charts.' : 'Nothing was saved.');
});
