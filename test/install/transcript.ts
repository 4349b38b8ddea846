/** Runs the `console` blocks of a guide, and compares their output. `BYWAY_RECORD=1` writes the output into the guide. */
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../lab/command';
import { eventually } from '../support/eventually';

const BLOCK = /(?<=^```console\n)[^]*?(?=^```$)/gm;
const STEP = /^(\w*)\$ (.*<<'END'\n[^]*?^END\n|(?:.*\\\n)*.*\n)((?:(?!\w*\$ ).*\n)*)/gm;
/** These change nothing, and are repeated until the cluster has caught up. */
const READS = /^(byway|curl|kubectl( -n \S+)? (exec|get))\b[^|]*$/;
/** It stands for any lines. */
const GAP = '...';

const VARYING = [
  [/\b10\.(96|244)(\.\d+){2}\b/g, '10.$1.x'],
  [/\b(\d+\.\d+\.\d+)\.\d\d?\b/g, '$1.x'],
  [/\b(\d+\.\d+\.\d+)\.1(?!30)\d\d\b/g, '$1.1xx'],
  [/\b(byway-[a-z0-9-]+?|shop|mirror|guest|vlan\d+-\d)(-[a-z0-9]{5,10})+\b/g, '$1-x'],
  [/\b(\d+[hms])+\b/g, 'AGE'],
  [/between (the pods on n\d|n1 and n2)/g, 'between nodes'],
  [/\b(n|web-|store-)[0-2]\b/g, '$1x'],
  [/\b(active|standby)\b|[├└]/g, '*'],
  // How many pods a node has.
  [/(Current +AGE +\S+ +)\d+/g, '$1'],
  [/\s+/g, ' '],
];

/** Without what differs from run to run, the order of lines included. */
function comparable(text) {
  return text
    .split('\n')
    .map((line) => VARYING.reduce((rest, [pattern, mask]) => rest.replace(pattern, mask), line).trim())
    .filter(Boolean)
    .sort();
}

function expectOutput(command, actual, expected) {
  const lines = comparable(expected);
  const wanted = lines.includes(GAP) ? expect.arrayContaining(lines.filter((line) => line !== GAP)) : lines;
  expect({ command, output: comparable(actual) }).toEqual({ command, output: wanted });
}

/** `machines` are where each prompt but `$` runs. `after` is called with each command that has run. */
export async function followGuide(path, { directory, env, machines = {}, after }) {
  const text = readFileSync(path, 'utf8');
  const steps = text.match(BLOCK).flatMap((block) => [...block.matchAll(STEP)]);
  expect(steps.map(([whole]) => whole).join('')).toBe(text.match(BLOCK).join(''));
  const outputs = [];
  for (const [, prompt, command, expected] of steps) {
    const argv = ['bash', '-c', `cd "$0"; exec 2>&1; ${command}`, directory];
    const run = async () =>
      (await attempt(prompt ? machines[prompt].enter(argv) : argv, { env, timeoutMs: 180_000 })).stdout;
    const check = async () => expectOutput(command, await run(), expected);
    if (process.env.BYWAY_RECORD && !expected.includes(`${GAP}\n`)) {
      if (READS.test(command)) await sleep(6000);
      outputs.push((await run()).replace(/ +$/gm, ''));
    } else {
      await (READS.test(command) ? eventually(check, { timeoutMs: 60_000, intervalMs: 500 }) : check());
      outputs.push(expected);
    }
    await after?.(command);
  }
  if (!process.env.BYWAY_RECORD) return;
  const withOutput = (_whole, prompt, command) => `${prompt}$ ${command}${outputs.shift()}`;
  writeFileSync(
    path,
    text.replace(BLOCK, (block) => block.replace(STEP, withOutput)),
  );
}
