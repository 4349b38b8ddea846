import { parseAddress, type Address } from '../../model/net/address';
import { holdersOf } from '../cluster/addresses';
import type { PodFacts } from '../cluster/pods';
import type { Path, PathEnd } from './paths';
import type { Subject } from './context';

/** An address that new connections go to. */
export interface UsedBackend {
  /** Its pod's, or else its address. */
  readonly name: string;
  readonly address: Address;
  readonly node?: string;
  /** Each as `8080/TCP`. */
  readonly ports: ReadonlySet<string>;
  /** The running pod that has the address. */
  readonly pod?: PodFacts;
}

export function usedBackends(subject: Subject, paths: readonly Path[]): UsedBackend[] {
  const neighbours = new Map(subject.facts.pods.get(subject.cached.namespace)?.map((pod) => [pod.name, pod]));
  const found = new Map<string, UsedBackend & { readonly ports: Set<string> }>();
  for (const { backends, protocol = '' } of paths) {
    for (const end of backends.filter(({ used }) => used)) {
      const address = found.has(end.address) ? undefined : parseAddress(end.address);
      if (address)
        found.set(end.address, { ...identify(subject, end, address, neighbours), ports: new Set() });
      if (end.port !== undefined) found.get(end.address)?.ports.add(`${end.port}/${protocol}`);
    }
  }
  return [...found.values()];
}

function identify(
  { facts, intent }: Subject,
  end: PathEnd,
  address: Address,
  neighbours: ReadonlyMap<string, PodFacts>,
): Omit<UsedBackend, 'ports'> {
  const named = neighbours.get(end.pod ?? '');
  // A slice that a user wrote needn't name the pod.
  const others = intent.backends.from === 'slices' ? holdersOf(facts, intent.attachment, address) : [];
  const pod = named?.interfaces.some(({ addresses }) => addresses.includes(address)) ? named : others[0];
  return { name: pod?.name ?? end.pod ?? end.address, address, node: pod?.nodeName ?? end.node, pod };
}
