import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DIST } from '../../build/paths';
import { task } from '../../build/task';
import { anySeed, positive } from '../support/options';
import { Random } from '../support/random';
import { Coverage, loadCountingTargets } from './coverage';
import { fuzz } from './fuzzer';

task('fuzz', async (args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { seconds: { type: 'string', default: '20' }, seed: { type: 'string', default: anySeed() } },
  });
  const [seconds, seed] = [positive('seconds', values.seconds), positive('seed', values.seed)];
  const targets = await loadCountingTargets();
  const known = Object.keys(targets);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`${unknown} is none of ${known.join(', ')}`);

  console.log(`Fuzzing each parser for ${seconds} s with --seed ${seed}`);
  for (const name of positionals.length > 0 ? positionals : known) {
    const coverage = new Coverage();
    const endMs = performance.now() + seconds * 1000;
    const isDone = (): boolean => performance.now() > endMs;
    const { runs, finding } = fuzz(targets[name]!, new Random(seed, name), () => coverage.grew(), isDone);
    const verdict = finding ? 'FAILED' : 'ok';
    console.log(
      `${verdict.padEnd(7)}${name.padEnd(20)}${runs} inputs, ${coverage.places} statements and branches`,
    );
    if (finding === undefined) continue;
    const file = join(DIST, `fuzz/${name}.input`);
    writeFileSync(file, finding.input);
    console.log(`  ${file}: ${JSON.stringify(finding.input.toString('latin1', 0, 300))}\n`, finding.error);
    process.exitCode = 1;
  }
});
