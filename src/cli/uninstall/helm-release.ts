import type { DaemonSet } from '../../kube/objects';

export interface HelmRelease {
  readonly name: string;
  readonly namespace: string;
}

/** The release that the agents belong to, if Helm installed them. */
export function helmReleaseOf(daemonSet: DaemonSet | undefined): HelmRelease | undefined {
  const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } =
    daemonSet?.metadata.annotations ?? {};
  return name && namespace ? { name, namespace } : undefined;
}

export function helmCommand(verb: string, { name, namespace }: HelmRelease, ...args: string[]): string {
  return ['helm', verb, name, ...args, '-n', namespace].join(' ');
}
