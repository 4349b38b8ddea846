/** How Multus is known: by the plugin that its config calls, and by the programs that its pod runs. */

/** Thick Multus is a daemon, which runs the delegates within its own memory limit. */
export type MultusKind = 'thick' | 'thin';

/** Longer than its DaemonSet takes to replace a pod. Thick Multus has no file on the node meanwhile. */
export const MULTUS_RESTART_MS = 60_000;

interface ContainerProgram {
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
}

interface PodLike {
  readonly metadata: {
    readonly ownerReferences?: readonly { readonly kind: string; readonly name: string }[];
  };
  readonly spec?: { readonly hostNetwork?: boolean; readonly containers: readonly ContainerProgram[] };
  readonly status?: { readonly phase?: string };
}

/** multus-cni, rke2-multus or kube-multus-ds, but not multus-service, multus-networkpolicy or rke2-multus-dhcp. */
const NAME = /(^|-)multus(-(cni|ds|daemon|thick|thin|rhel\d+|amd64|arm64|ppc64le|s390x))*$/;

export function multusKindOfPlugin(type: unknown): MultusKind | undefined {
  return type === 'multus-shim' ? 'thick' : type === 'multus' ? 'thin' : undefined;
}

/** The program counts before the image, which a mirror may have renamed. */
export function multusKindOfContainer({
  image = '',
  command = [],
  args = [],
}: ContainerProgram): MultusKind | undefined {
  // OpenShift starts it from a shell script.
  const words = [...command, ...args].flatMap((text) => text.split(/[\s;"']+/));
  const runs = (program: string): boolean =>
    words.some((word) => !word.startsWith('-') && lastPartOf(word) === program);
  if (runs('multus-daemon')) return 'thick';
  if (runs('thin_entrypoint') || words.some((word) => word.startsWith('--multus-conf-file'))) return 'thin';
  const [name = '', tag = ''] = lastPartOf(image.replace(/@.*/, '')).split(':');
  if (!NAME.test(name)) return undefined;
  return /thick|daemon/.test(`${name}:${tag}`) ? 'thick' : 'thin';
}

/**
 * Only on the host's network, where a tenant can start no pod. A renamed image that runs its own entry point shows
 * nothing, so a DaemonSet with one of Multus's usual names counts too.
 */
export function isMultusPod({ metadata, spec, status }: PodLike): boolean {
  if (spec?.hostNetwork !== true || status?.phase === 'Succeeded' || status?.phase === 'Failed') return false;
  return (
    spec.containers.some((container) => multusKindOfContainer(container) !== undefined) ||
    (metadata.ownerReferences ?? []).some(({ kind, name }) => kind === 'DaemonSet' && NAME.test(name))
  );
}

function lastPartOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
