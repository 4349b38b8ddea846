import type { NetworkRequest } from '../model/npwg/networks-annotation';
import { quote } from '../model/problem';
import { CniCode, CniError } from './cni-error';

export interface DeviceRequest {
  readonly request: NetworkRequest;
  /** The attachment's `resourceName`. */
  readonly resourceName?: string | undefined;
}

/** For each link, the device that it gets of those that the kubelet gave the pod. */
export async function allocateDevices(
  links: readonly DeviceRequest[],
  pod: { readonly namespace: string; readonly name: string },
  socketPath: string,
): Promise<(string | undefined)[]> {
  if (links.every(({ resourceName }) => !resourceName)) return [];
  const { podDevices } = await import('./pod-resources');
  const owned = await podDevices(socketPath, pod).catch((cause: unknown) => {
    const action = `ask the kubelet at ${socketPath} for the pod's devices`;
    throw new CniError(CniCode.DeviceUnavailable, action, { cause });
  });
  return pickDevices(links, owned);
}

export function pickDevices(
  links: readonly DeviceRequest[],
  owned: ReadonlyMap<string, readonly string[]>,
): (string | undefined)[] {
  const free = new Map([...owned].map(([resource, ids]) => [resource, new Set(ids)]));
  const take = ({ request, resourceName }: DeviceRequest): string | undefined => {
    if (!resourceName) return undefined;
    const pool = free.get(resourceName);
    // A resource without a device plugin only steers scheduling, as KubeVirt's bridge markers do.
    if (pool === undefined && request.deviceID === undefined) return undefined;
    const [next] = pool ?? [];
    const device = request.deviceID ?? next;
    if (device !== undefined && pool?.delete(device) === true) return device;
    const which = device === undefined ? 'one more device' : `device ${quote(device)}`;
    throw new CniError(
      CniCode.DeviceUnavailable,
      `${request.attachment} needs ${which} of ${resourceName}, which the kubelet didn't give the pod: ` +
        "request one for each interface in a container's resources",
    );
  };
  // Entries that name their device choose first.
  const named = links.map((link) => (link.request.deviceID === undefined ? undefined : take(link)));
  return links.map((link, index) => named[index] ?? take(link));
}
