import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../src/model/errors';
import { Annotation } from '../../src/model/api/names';
import type { Json } from '../lab/api';
import { askingFirst, pod, service, statefulSet } from '../lab/manifests';
import type { Random } from '../support/random';
import { BALANCED } from './claims';
import { DUAL_STACK, type Stage, WITH_CPU } from './stage';

/** One kind of object. A few names are used over and over, so that new objects meet old ones' remains. */
export interface Kind {
  name: string;
  path: string;
  slots: number;
  pauseMs: number;
  make(name: string, random: Random): Json;
  /** A merge patch, or a DELETE's options. */
  disturb(object: Json, random: Random): { patch: object } | { remove: object };
}

const APPS = ['moving', 'moving', 'other'];

export function pods(stage: Stage): Kind {
  const judged = new Set<string>();
  return {
    name: 'pod',
    path: `/api/v1/namespaces/${stage.tenant.namespace}/pods`,
    slots: 8,
    pauseMs: 700,
    make(name, random) {
      const first = askingFirst({ ...random.pick(stage.steady), protocol: random.pick(['tcp', 'udp']) });
      const options = {
        app: random.pick(APPS),
        node: random.pick(stage.cluster.nodes).name,
        container: WITH_CPU,
      };
      return pod(name, random.below(6) === 0 ? { ...options, networks: null } : { ...options, spec: first });
    },
    disturb({ metadata, status }, random) {
      const code = status.initContainerStatuses?.[0].state.terminated?.exitCode;
      if (code !== undefined && !metadata.deletionTimestamp && !judged.has(metadata.uid)) {
        judged.add(metadata.uid);
        if (code === 0) stage.journal.count('new pods whose first request was answered');
        else stage.journal.violation(`the first request of ${metadata.name} failed`);
      }
      if (random.below(3) === 0) return { patch: { metadata: { labels: { app: random.pick(APPS) } } } };
      return { remove: { gracePeriodSeconds: random.below(2) } };
    },
  };
}

/** A change of its node replaces its pods there. */
export function statefulSets({ cluster, tenant }: Stage): Kind {
  const anyPlace = (random: Random) => ({
    nodeName: random.pick(cluster.nodes).name,
    terminationGracePeriodSeconds: 1,
  });
  return {
    name: 'statefulset',
    path: `/apis/apps/v1/namespaces/${tenant.namespace}/statefulsets`,
    slots: 1,
    pauseMs: 3000,
    make: (name, random) => statefulSet(name, 2, { app: 'db', container: WITH_CPU, spec: anyPlace(random) }),
    disturb: (_, random) =>
      random.below(12) === 0
        ? { remove: {} }
        : { patch: { spec: { replicas: 1 + random.below(3), template: { spec: anyPlace(random) } } } },
  };
}

export function services({ tenant }: Stage): Kind {
  const anySpec = (random: Random) => ({
    selector: { app: random.pick([...APPS, 'steady', 'db']) },
    sessionAffinity: random.pick(['None', 'None', 'ClientIP']),
    internalTrafficPolicy: random.pick(['Cluster', 'Cluster', 'Local']),
  });
  // A Service on a network that doesn't exist must hurt no other.
  const anyNetwork = (random: Random) => (random.below(6) === 0 ? 'missing' : 'data');
  return {
    name: 'service',
    path: `/api/v1/namespaces/${tenant.namespace}/services`,
    slots: 12,
    pauseMs: 200,
    make: (name, random) =>
      service(name, {
        network: anyNetwork(random),
        spec: { ...anySpec(random), ...random.pick([{}, DUAL_STACK]), ...random.pick([{}, {}, BALANCED]) },
      }),
    disturb: (_, random) =>
      random.pick([
        { remove: {} },
        { patch: { spec: anySpec(random) } },
        { patch: { metadata: { annotations: { [Annotation.ServiceNetwork]: anyNetwork(random) } } } },
      ]),
  };
}

/** Creates, changes and deletes objects of one kind until `signal` says to stop. */
export async function churn(
  { cluster, journal }: Stage,
  kind: Kind,
  random: Random,
  signal: AbortSignal,
): Promise<void> {
  const step = async (name: string): Promise<string> => {
    const path = `${kind.path}/${name}`;
    const object = await cluster
      .get(path)
      .catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
    if (object === undefined)
      return cluster.request('POST', kind.path, kind.make(name, random)).then(() => 'created');
    const change = kind.disturb(object, random);
    if ('patch' in change) return cluster.request('PATCH', path, change.patch).then(() => 'changed');
    return cluster.request('DELETE', path, change.remove).then(() => 'deleted');
  };
  while (!signal.aborted) {
    try {
      journal.count(`${kind.name} objects ${await step(`${kind.name}-${random.below(kind.slots)}`)}`);
    } catch (error) {
      if (!isOutageOrRace(error)) throw error;
    }
    await sleep(random.below(2 * kind.pauseMs));
  }
}

/** An API server that is starting refuses even an administrator's pods with 403. */
function isOutageOrRace(error: Json): boolean {
  return (
    hasCode(error, 'ECONNRESET', 'ECONNREFUSED', 'EPIPE') ||
    [403, 404, 409, 429].includes(error.status) ||
    error.status >= 500
  );
}
