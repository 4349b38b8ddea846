import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { eventually } from '../support/eventually';
import { type Argv, LAB_ENV } from './command';

/** A pod or a host: somewhere that `probe` can run. */
export interface Client {
  readonly probe: string;
  enter(argv: Argv): string[];
}

export interface Question {
  address: string;
  port: number;
  protocol?: 'tcp' | 'udp' | 'sctp';
  /** Ask on one connection or UDP flow, instead of a new one each time. */
  held?: boolean;
  intervalMs?: number;
  /** Below a second, TCP can't hide a lost SYN by sending it again. */
  timeoutMs?: number;
}

/** What a backend saw of one request. */
export interface Answer {
  source: string;
  address: string;
  port: number;
  hostname: string;
}

export interface Tally {
  answers: Answer[];
  /** Causes, such as `Connection refused`. */
  failures: string[];
}

/** The arguments of `probe` that ask `count` times. */
export function askArguments(question: Question, count: number): string[] {
  const { address, port, protocol = 'tcp', held = false, intervalMs = 0, timeoutMs = 950 } = question;
  return ['ask', protocol, held ? 'held' : 'fresh', address, port, count, intervalMs, timeoutMs].map(String);
}

/** Adds a line of `probe ask` to a tally. */
export function count(tally: Tally, line: string): Tally {
  const [verdict, ...words] = line.trim().split(' ');
  const [source = '', address = '', port, hostname = ''] = words;
  if (verdict === 'ok') tally.answers.push({ source, address, port: Number(port), hostname });
  else tally.failures.push(words.join(' '));
  return tally;
}

/** The distinct values of one field, sorted. */
export function seen<Field extends keyof Answer>({ answers }: Tally, field: Field): Answer[Field][] {
  return [...new Set(answers.map((answer) => answer[field]))].sort();
}

/** Asks a `probe serve` backend some times, with no retry. */
export function ask(client: Client, question: Question, times = 1): Promise<Tally> {
  return startProbe(client, question, times).finished;
}

export interface Load extends Tally {
  /** Waits for this many more requests. */
  advance(requests?: number): Promise<void>;
  stop(): Promise<Tally>;
}

/** Keeps asking until stopped, every 10 ms unless the question says otherwise. */
export function startLoad(client: Client, question: Question): Load {
  const { tally, child, finished } = startProbe(client, { intervalMs: 10, ...question }, 0);
  const total = (): number => tally.answers.length + tally.failures.length;
  return {
    ...tally,
    async advance(requests = 20) {
      const goal = total() + requests;
      await eventually(() => total() >= goal, { intervalMs: 20 });
    },
    stop() {
      child.stdin.end();
      return finished;
    },
  };
}

function startProbe(client: Client, question: Question, times: number) {
  const [command, ...args] = client.enter([client.probe, ...askArguments(question, times)]);
  const child = spawn(command!, args, { env: LAB_ENV });
  const tally: Tally = { answers: [], failures: [] };
  let errors = '';
  child.stderr.on('data', (text) => (errors += text));
  createInterface(child.stdout).on('line', (line) => count(tally, line));
  const finished = once(child, 'close').then(([code]) => {
    if (code !== (tally.failures.length > 0 ? 1 : 0)) throw new Error(`probe ended with ${code}: ${errors}`);
    return tally;
  });
  // A load that a failed test never stopped ends with its pod, and nobody is waiting for it.
  finished.catch(() => {});
  return { tally, child, finished };
}
