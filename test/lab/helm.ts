import type { Api } from './api';
import { attempt, type Outcome, run } from './command';

export interface Helm {
  /** Throws unless it succeeds. */
  run(...args: string[]): Promise<string>;
  attempt(...args: string[]): Promise<Outcome>;
}

/** Helm as the lab's administrator, for releases in one namespace. */
export function helmFor(api: Api, namespace: string): Helm {
  const argv = (args: string[]) => ['helm', ...args, '-n', namespace];
  const options = { env: { KUBECONFIG: api.kubeconfig, HOME: api.directory }, timeoutMs: 180_000 };
  return { run: (...args) => run(argv(args), options), attempt: (...args) => attempt(argv(args), options) };
}
