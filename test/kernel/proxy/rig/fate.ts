import { ask, type Question, seen } from '../../../lab/traffic';
import type { Namespace } from './namespace';

export const REFUSED = ['Connection refused'];
/** The pod's own kernel refuses a datagram, and so the call that sends it fails. */
export const NOT_SENT = ['Operation not permitted'];
export const LOST = ['Connection timed out'];

/** With four backends, the odds of missing one in this many connections are below one in a billion. */
const ENOUGH = 80;

/** Where new connections go: the distinct backends, and the causes of any failure. */
export async function fate(
  client: Namespace,
  { address, port }: Question,
  more: Partial<Question> = {},
  times = ENOUGH,
) {
  const question = { address, port, timeoutMs: 950, ...more };
  // A first failure stands for all, which could take long.
  const first = await ask(client, question, 1);
  if (first.failures.length > 0) return first.failures;
  if (times === 1) return seen(first, 'address');
  const rest = await ask(client, question, times - 1);
  return [...new Set([...seen(first, 'address'), ...seen(rest, 'address'), ...rest.failures])].sort();
}

/** What the backend saw of one connection. */
export async function answer(client: Namespace, { address, port }: Question, more: Partial<Question> = {}) {
  const { answers, failures } = await ask(client, { address, port, ...more });
  expect(failures).toEqual([]);
  return answers[0]!;
}
