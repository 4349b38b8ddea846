/** Which ports a namespace's restricted Services close, and which of them other Services keep open. */
import { Annotation } from '../model/api/names';
import type { Networks } from '../model/api/pod-network';
import { targetedPorts, type TargetPorts, type TargetSlice, withSlices } from '../model/policy/target-ports';
import type { Problem } from '../model/problem';
import type { PodInfo } from './objects/pod';
import type { ServiceInfo } from './objects/service';
import { targetingOf } from './objects/service-targets';

export const PORT_NOT_CLOSED = 'PortNotClosed';

/** By network. Only those where a Service is restricted. */
export type NetworkTargets = ReadonlyMap<string, readonly TargetPorts[]>;

/** `services` are one namespace's. `slicesOf` gets a Service's `namespace/name`. */
export function targetsByNetwork(
  services: Iterable<ServiceInfo>,
  networks: Networks,
  slicesOf: (key: string) => Iterable<TargetSlice>,
): NetworkTargets {
  const all = new Map<string, TargetPorts[]>();
  const targeting = [...services].flatMap((service) => targetingOf(service) ?? []);
  for (const whole of targeting.sort((a, b) => (a.service < b.service ? -1 : 1))) {
    const { namespace, service, attachment } = whole;
    if (!networks.mayPublish(attachment, namespace)) continue;
    const network = networks.keyOf(attachment);
    const targets = withSlices(whole, whole.selector ? [] : slicesOf(`${namespace}/${service}`));
    if (!all.get(network)?.push(...targets)) all.set(network, targets);
  }
  return new Map([...all].filter(([, targets]) => targets.some(({ visibility }) => visibility)));
}

/** By the name of each restricted Service that has such a port. `pods` are of the same namespace. */
export function portsNotClosed(
  byNetwork: NetworkTargets,
  pods: Iterable<Pick<PodInfo, 'labels' | 'namedPorts' | 'links'>>,
  networks: Networks,
): Map<string, Problem> {
  const mixed = [...byNetwork].filter(([, targets]) => targets.some(({ visibility }) => !visibility));
  const ports = [...pods].flatMap((pod) =>
    mixed.flatMap(([network, targets]) => {
      const links = pod.links.filter(({ attachment }) => networks.keyOf(attachment) === network);
      const addresses = links.flatMap((link) => link.addresses);
      return links.length > 0 ? targetedPorts(targets, { ...pod, addresses }) : [];
    }),
  );
  const problems = new Map<string, Problem>();
  for (const { protocol, port, targets } of ports.sort((a, b) => a.port - b.port)) {
    const open = targets.find(({ visibility }) => !visibility);
    for (const { service, visibility } of targets) {
      if (!open || !visibility || problems.has(service)) continue;
      problems.set(service, {
        reason: PORT_NOT_CLOSED,
        dedupKey: '',
        cause: `Anyone on the network can connect to port ${port}/${protocol} of the Service's pods, as the unrestricted Service ${open.service} targets it too`,
        cure: `Give ${open.service} the annotation ${Annotation.Visibility} too, or delete it`,
      });
    }
  }
  return problems;
}
