import { isDeepStrictEqual } from 'node:util';
import { unknownNetworks } from '../../diagnosis/policy-problems';
import { portsNotClosed } from '../../diagnosis/visibility';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { withinLimits } from '../../model/policy/limits';
import type { Problem } from '../../model/problem';
import type { ControllerContext } from '../context';
import { transient } from '../problems';
import { WarningEvents } from '../warning-events';
import { followTargets } from './follow-targets';

/** A round looks at all the policies of a namespace. */
const DEBOUNCE_MS = 100;
/** Where a Service is restricted it looks at all the pods too, and those change far more often. */
const POD_DEBOUNCE_MS = 1000;

/** Tells a policy's owner what is wrong with it, and the owners of restricted Services when peers are missing or a port stays open. */
export class PolicyCheck {
  readonly #queue: WorkQueue;
  readonly #onPolicies: WarningEvents;
  readonly #onServices: WarningEvents;
  readonly #services;
  readonly #pods;
  readonly #targetsIn;
  readonly #sliceProblems = new Map<
    string,
    { readonly problem: Problem; readonly namespaces: ReadonlySet<string> }
  >();

  constructor(private readonly context: ControllerContext) {
    const { policies, attachments, services, pods } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'policies', concurrency: 1 });
    this.#onPolicies = new WarningEvents(context, 'policy-events', Resources.policies);
    this.#onServices = new WarningEvents(context, 'visibility-events', Resources.services);
    this.#services = context.caches.restrictedByNamespace;
    this.#pods = pods.index(({ namespace }) => [namespace]);
    this.#targetsIn = followTargets(context.caches, (namespace) => this.#mark(namespace));
    pods.onChange((before, after) => {
      const namespace = (after ?? before)?.namespace ?? '';
      if (this.#services.get(namespace).size > 0) this.#queue.addAfter(namespace, POD_DEBOUNCE_MS);
    });
    const byAttachment = policies.index((policy) => policy.attachments);
    policies.onChange((before, after, key) => {
      if (!after) this.#onPolicies.set(key, undefined);
      this.#mark((after ?? before)?.namespace ?? '');
    });
    attachments.onChange((before, after, key) => {
      if (!before || !after) for (const { namespace } of byAttachment.get(key)) this.#mark(namespace);
    });
    services.onChange((_before, after, key) => {
      if (!after || !this.#services.get(after.namespace).has(after)) this.#onServices.set(key, undefined);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#sliceProblems.clear();
    for (const namespace of [...this.context.caches.policiesByNamespace.terms(), ...this.#services.terms()])
      this.#queue.add(namespace);
    return runTogether(signal, [
      (term) => this.#queue.run((namespace) => this.#check(namespace), term),
      (term) => this.#onPolicies.run(term),
      (term) => this.#onServices.run(term),
    ]);
  }

  /** Says which namespaces lack peers that belong in a PeerSlice, and why. */
  setSliceProblem(slice: string, problem: Problem, namespaces: readonly string[]): void {
    const before = this.#sliceProblems.get(slice);
    const after = namespaces.length > 0 ? { problem, namespaces: new Set(namespaces) } : undefined;
    if (isDeepStrictEqual(before, after)) return;
    if (after) this.#sliceProblems.set(slice, after);
    else this.#sliceProblems.delete(slice);
    for (const namespace of [...(before?.namespaces ?? []), ...namespaces]) this.#mark(namespace);
  }

  #mark(namespace: string): void {
    this.#queue.addAfter(namespace, DEBOUNCE_MS);
  }

  #check(namespace: string): void {
    const { policiesByNamespace, attachments, networks } = this.context.caches;
    const ofSlice = [...this.#sliceProblems.values()].find(({ namespaces }) => namespaces.has(namespace));
    const unpublished = ofSlice ? [ofSlice.problem] : [];
    for (const policy of withinLimits(policiesByNamespace.get(namespace))) {
      const unknown = unknownNetworks(policy, (name) => attachments.get(name) !== undefined);
      this.#onPolicies.set(keyOf(policy), policy, [
        ...policy.problems,
        ...transient([...unknown, ...unpublished]),
      ]);
    }
    const notClosed = portsNotClosed(this.#targetsIn(namespace), this.#pods.get(namespace), networks);
    for (const service of this.#services.get(namespace)) {
      const problems = [...unpublished, notClosed.get(service.name) ?? []].flat();
      this.#onServices.set(keyOf(service), service, transient(problems));
    }
  }
}
