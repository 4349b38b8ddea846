/** Turns the agents' DaemonSet into one of uninstallers, as conf/uninstall.yaml does, and reads how far they are. */
import type { DaemonSet, Pod } from '../../kube/objects';
import type { UninstallNode } from './gather';

type PodSpec = NonNullable<Pod['spec']>;
type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];

const CONTAINER = 'agent';
const DONE_FILE = '/run/uninstalled';
/** The cluster's attachments have just been read, and a node's snapshot of them may be older. */
const IGNORE_ATTACHMENTS = '--ignore-attachments';
const PATH_FLAG = /^--(host-root|state-dir|cni-bin-dir|cni-conf-dir)(=|$)/;
const STATE_VOLUME = 'state';
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const NO_IMAGE = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];

export function isUninstaller(spec: Pod['spec']): boolean {
  return argsOf(spec)[0] === 'uninstall';
}

export function hasFinished({ spec, status, metadata }: Pod): boolean {
  const isReady =
    status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
  return isUninstaller(spec) && isReady && metadata.deletionTimestamp === undefined;
}

/** Keeps the agents' image, paths and nodes. It uses only flags that every release's image has. */
export function asUninstallers(daemonSet: DaemonSet): DaemonSet {
  const { metadata, spec } = daemonSet;
  const podSpec = spec?.template.spec;
  if (!spec || !podSpec || argsOf(podSpec).length === 0)
    throw new Error(`the DaemonSet ${metadata.name} has no container "${CONTAINER}" with arguments`);
  const changed = {
    ...spec,
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '100%', maxSurge: 0 } },
    template: { ...spec.template, spec: uninstallerSpec(podSpec) },
  };
  const annotations = { ...metadata.annotations };
  if (LAST_APPLIED in annotations) {
    // Or "kubectl apply" of the manifest would keep our probe beside the agent's, and be refused.
    const { name, namespace } = metadata;
    const { selector, template, updateStrategy } = changed;
    annotations[LAST_APPLIED] = JSON.stringify({
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name, namespace },
      spec: { selector, template, updateStrategy },
    });
  }
  return { metadata: { ...metadata, annotations }, spec: changed };
}

function uninstallerSpec(spec: PodSpec): PodSpec {
  const paths = argsOf(spec).filter(
    (arg, at, all) => PATH_FLAG.test(arg) || PATH_FLAG.exec(all[at - 1] ?? '')?.[2] === '',
  );
  // The kubelet would make the state directory again.
  const isKept = ({ name }: { name: string }): boolean => name !== STATE_VOLUME;
  return {
    ...spec,
    automountServiceAccountToken: false,
    volumes: spec.volumes?.filter(isKept),
    containers: spec.containers.map((container) => ({
      ...container,
      volumeMounts: container.volumeMounts?.filter(isKept),
      ...(container.name === CONTAINER && {
        args: ['uninstall', '--wait', `--done-file=${DONE_FILE}`, IGNORE_ATTACHMENTS, ...paths],
        ports: undefined,
        startupProbe: undefined,
        livenessProbe: undefined,
        readinessProbe: { exec: { command: ['test', '-e', DONE_FILE] }, periodSeconds: 2 },
      }),
    })),
  };
}

function argsOf(spec: Pod['spec']): readonly string[] {
  return spec?.containers.find(({ name }) => name === CONTAINER)?.args ?? [];
}

export interface UninstallProgress {
  /** Every node that may have the plugin has an uninstaller that is done. */
  readonly finished: boolean;
  readonly unfinishedNodes: readonly string[];
  /** Each as `node: why`. */
  readonly failures: readonly string[];
}

export function progressOf(
  { metadata, spec, status }: DaemonSet,
  nodes: ReadonlyMap<string, UninstallNode>,
): UninstallProgress {
  const covered = [...nodes].flatMap(([name, { pod, agent }]) => (pod ? { name, pod, agent } : []));
  // An image that a node never got has installed nothing there.
  const unfinished = covered.filter(({ pod, agent }) => !hasFinished(pod) && (agent || !lacksImage(pod)));
  const hasNeverRun = covered.length === 0 && [...nodes.values()].every(({ agent }) => !agent);
  const hasEveryPod =
    isUninstaller(spec?.template.spec) &&
    status?.observedGeneration === metadata.generation &&
    covered.length >= (status?.desiredNumberScheduled ?? 0);
  const currentArgs = argsOf(spec?.template.spec).join();
  return {
    finished: hasNeverRun || (hasEveryPod && unfinished.length === 0),
    unfinishedNodes: unfinished.map(({ name }) => name),
    failures: unfinished.flatMap(({ name, pod }) => {
      const why = argsOf(pod.spec).join() === currentArgs ? failureOf(pod) : undefined;
      return why === undefined ? [] : `${name}: ${why}`;
    }),
  };
}

function containerStatusOf({ status }: Pod): ContainerStatus | undefined {
  return status?.containerStatuses?.find(({ name }) => name === CONTAINER);
}

function lacksImage(pod: Pod): boolean {
  const status = containerStatusOf(pod);
  return status?.restartCount === 0 && NO_IMAGE.includes(status.state?.waiting?.reason ?? '');
}

function failureOf(pod: Pod): string | undefined {
  const { state, lastState } = containerStatusOf(pod) ?? {};
  if (state?.running || pod.metadata.deletionTimestamp !== undefined) return undefined;
  const ended = state?.terminated ?? lastState?.terminated;
  // Any other code is a signal's, or that of one that was stopped while it waited.
  return ended?.exitCode === 1 ? (ended.message?.trim().split('\n').at(-1) ?? 'it failed') : undefined;
}
