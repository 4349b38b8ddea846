/** The steps of an uninstall that has nothing in its way. One that was cut short goes on where it stopped. */
import { isApiError } from '../../kube/api-error';
import type { KubeClient } from '../../kube/client';
import { pause } from '../../kube/loops';
import type { DaemonSet } from '../../kube/objects';
import { definitionNameOf, type Resource, Resources } from '../../kube/resources';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import { some } from '../output/words';
import { dependentsIn } from './dependents';
import { AGENTS, gatherNodes, gatherUninstall, listOwnPods, OWN_NAMESPACES } from './gather';
import * as objects from './objects';
import { asUninstallers, isUninstaller, progressOf, type UninstallProgress } from './uninstallers';

const PERIOD_MS = 1000;
/** Reading every pod of a large cluster is slow, and mustn't keep its API server busy. */
const IDLE_PER_READ = 4;
const NAMESPACE_WAIT_MS = 30_000;

/** An uninstall that has begun, and can't go on by itself. */
export class Unfinished extends Error {
  constructor(readonly lines: readonly string[]) {
    super('the uninstall did not finish');
  }
}

export class UninstallSteps {
  constructor(
    private readonly client: KubeClient,
    private readonly say: (line: string) => void,
    /** Ends every wait. */
    private readonly signal: AbortSignal,
  ) {}

  /** The controller and the gateways serve until the users' pods have gone. Their own pods hold the uninstallers up too. */
  async clearNodes(): Promise<void> {
    const { client } = this;
    await this.#startUninstallers();
    await this.#waitFor(async () => {
      await this.#progress();
      return dependentsIn(await gatherUninstall(client)).map(({ pod }) => `pod ${pod.key} to end`);
    });
    await objects.deleteController(client);
    await this.#waitFor(async () =>
      (await listOwnPods(client, 'controller')).length > 0 ? ['the controller to stop'] : [],
    );
    await objects.deleteGateways(client);
    this.say('removed the controller and the gateways');
    await this.#waitFor(async () => {
      const { finished, unfinishedNodes } = await this.#progress();
      if (finished) return [];
      return [
        unfinishedNodes.length > 0
          ? `the uninstallers on ${some(unfinishedNodes)}`
          : 'the uninstallers to start',
      ];
    }, `Each says what it waits for: kubectl -n ${SYSTEM_NAMESPACE} logs -l app.kubernetes.io/component=agent --prefix`);
  }

  async removeObjects({ keepCrds }: { keepCrds: boolean }): Promise<void> {
    const { client } = this;
    await objects.undoController(client);
    await objects.deleteLeases(client);
    this.say("removed Byway's EndpointSlices, IPAddresses, finalizers and Leases");
    if (keepCrds) return;
    await objects.deleteDefinitions(client);
    await this.#waitFor(
      () => this.#remaining(Resources.definitions, objects.OWN_RESOURCES.map(definitionNameOf)),
      'Another finalizer may hold one of its objects: kubectl get byway -A',
    );
    this.say("removed Byway's CRDs, with their objects");
  }

  async removeManifest(): Promise<void> {
    await objects.deleteManifest(this.client);
    // For an install that follows at once. Kubernetes finishes this without us.
    const limit = AbortSignal.any([this.signal, AbortSignal.timeout(NAMESPACE_WAIT_MS)]);
    const left = await this.#poll(() => this.#remaining(Resources.namespaces, OWN_NAMESPACES), limit);
    this.say(
      `removed the daemons, rights and admission policies${left.length > 0 ? '; the namespaces are still terminating' : ', and the namespaces'}`,
    );
  }

  async #startUninstallers(attempts = 5): Promise<void> {
    const { client } = this;
    const daemonSet = await client.get(Resources.daemonSets, AGENTS);
    if (daemonSet === undefined || (await this.#hasFinished(daemonSet))) return;
    try {
      await client.replace(Resources.daemonSets, asUninstallers(daemonSet));
    } catch (error) {
      // Its status changes with every pod.
      if (attempts === 1 || !isApiError(error, 'Conflict')) throw error;
      return this.#startUninstallers(attempts - 1);
    }
    this.say('replaced the agents with uninstallers');
  }

  /** New uninstallers would only do again what these have done. */
  async #hasFinished(daemonSet: DaemonSet): Promise<boolean> {
    const isUninstalling = isUninstaller(daemonSet.spec?.template.spec);
    return isUninstalling && progressOf(daemonSet, await gatherNodes(this.client)).finished;
  }

  /** Throws as soon as an uninstaller has failed. */
  async #progress(): Promise<UninstallProgress> {
    const daemonSet = await this.client.get(Resources.daemonSets, AGENTS);
    if (daemonSet === undefined) return { finished: true, unfinishedNodes: [], failures: [] };
    const progress = progressOf(daemonSet, await gatherNodes(this.client));
    if (progress.failures.length === 0) return progress;
    throw new Unfinished(['These uninstallers failed:', ...progress.failures.map((each) => `  ${each}`)]);
  }

  async #remaining(resource: Resource, names: readonly string[]): Promise<string[]> {
    const found = await Promise.all(names.map((name) => this.client.get(resource, { name })));
    return found.flatMap((object) => (object ? `the ${resource.kind} ${object.metadata.name} to go` : []));
  }

  async #waitFor(pending: () => Promise<string[]>, hint?: string): Promise<void> {
    const left = await this.#poll(pending, this.signal);
    if (this.signal.aborted)
      throw new Unfinished([
        ...left.map((each) => `Still waiting for ${each}.`),
        ...(hint && left.length > 0 ? [hint] : []),
      ]);
  }

  /** Resolves to what is still pending when `limit` aborts. */
  async #poll(pending: () => Promise<string[]>, limit: AbortSignal): Promise<string[]> {
    for (let before = new Set<string>(); ;) {
      const startMs = performance.now();
      const left = await pending();
      if (left.length === 0 || limit.aborted) return left;
      for (const each of left) if (!before.has(each)) this.say(`waiting for ${each}`);
      before = new Set(left);
      await pause(Math.max(PERIOD_MS, (performance.now() - startMs) * IDLE_PER_READ), limit);
    }
  }
}
