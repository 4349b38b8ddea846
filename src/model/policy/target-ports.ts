/** Which of a pod's ports `byway.dev/visibility` closes. Only Services of the pod's own namespace have a say. */
import type { Address } from '../net/address';
import { isProtocol, type NamedPort, type Protocol } from '../net/protocol';
import { type Labels, matches, type Selector } from '../selector';
import { type SliceAuthor, slicesInUse } from '../service/slices-in-use';
import { type PolicyPort, portsOn } from './policy';

/** The ports that a Service sends to, and on which pods. A Service without a selector has one for each slice. */
export interface TargetPorts {
  readonly service: string;
  /** Absent: every client on the network may see the Service. */
  readonly visibility?: 'namespace' | 'dmz';
  readonly selector?: Selector;
  readonly addresses?: readonly Address[];
  readonly ports: readonly PolicyPort[];
}

export interface TargetSlice {
  readonly author: SliceAuthor;
  readonly backends: readonly { readonly address: Address }[];
  readonly ports: readonly { readonly protocol: string; readonly port: number }[];
}

/** The Service's own if it has a selector. */
export function withSlices<Target extends TargetPorts>(
  whole: Target,
  slices: Iterable<TargetSlice>,
): Target[] {
  if (whole.selector) return [whole];
  return slicesInUse({ hasSelector: false }, [...slices]).map(({ backends, ports }) => ({
    ...whole,
    addresses: backends.map(({ address }) => address),
    ports: ports.flatMap(({ protocol, port }) =>
      isProtocol(protocol) ? { protocol, first: port, last: port } : [],
    ),
  }));
}

export interface TargetPod {
  /** Absent if they aren't known. Then any restricted Service may select it, and no other is trusted to. */
  readonly labels?: Labels;
  readonly namedPorts: readonly NamedPort[];
  /** On the Services' network. */
  readonly addresses: readonly Address[];
}

export interface RestrictedPort<Target> {
  readonly protocol: Protocol;
  readonly port: number;
  readonly targets: readonly Target[];
}

/** The ports that only restricted Services target. `targets` are those of the pod's namespace on one network. */
export function restrictedPorts<Target extends TargetPorts>(
  targets: readonly Target[],
  pod: TargetPod,
): RestrictedPort<Target>[] {
  return targetedPorts(targets, pod).filter((port) => port.targets.every(({ visibility }) => visibility));
}

/** Each of the pod's ports that any of them sends to. */
export function targetedPorts<Target extends TargetPorts>(
  targets: readonly Target[],
  pod: TargetPod,
): RestrictedPort<Target>[] {
  const ports = new Map<string, RestrictedPort<Target> & { targets: Target[] }>();
  for (const target of targets.filter((each) => isTargetOf(each, pod))) {
    for (const { protocol, first: port } of portsOn(target.ports, pod.namedPorts)) {
      const key = `${protocol} ${port}`;
      if (!ports.get(key)?.targets.push(target)) ports.set(key, { protocol, port, targets: [target] });
    }
  }
  return [...ports.values()];
}

function isTargetOf({ selector, addresses = [], visibility }: TargetPorts, pod: TargetPod): boolean {
  if (!selector) return addresses.some((address) => pod.addresses.includes(address));
  return pod.labels ? matches(selector, pod.labels) : visibility !== undefined;
}
