import { parseAddress, type Address } from '../../model/net/address';
import { holdersOf } from '../cluster/addresses';
import { backendOf } from '../cluster/facts';
import type { PodFacts } from '../cluster/pods';
import type { Path, PathBackend } from './paths';
import type { ExplainContext } from './context';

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

export function usedBackends(context: ExplainContext, paths: readonly Path[]): UsedBackend[] {
  const podsByName = new Map(context.facts.pods.get(context.info.namespace)?.map((pod) => [pod.name, pod]));
  const found = new Map<string, UsedBackend & { readonly ports: Set<string> }>();
  for (const { backends, protocol = '' } of paths) {
    for (const backend of backends.filter(({ used }) => used)) {
      const address = found.has(backend.address) ? undefined : parseAddress(backend.address);
      if (address)
        found.set(backend.address, { ...identify(context, backend, address, podsByName), ports: new Set() });
      if (backend.port !== undefined) found.get(backend.address)?.ports.add(`${backend.port}/${protocol}`);
    }
  }
  return [...found.values()];
}

function identify(
  { facts, intent }: ExplainContext,
  backend: PathBackend,
  address: Address,
  podsByName: ReadonlyMap<string, PodFacts>,
): Omit<UsedBackend, 'ports'> {
  const named = podsByName.get(backend.pod ?? '');
  // A slice that a user wrote needn't name the pod.
  const others = intent.backends.from === 'slices' ? holdersOf(facts, intent.attachment, address) : [];
  const links = named ? [...named.interfaces, ...(backendOf(facts, named)?.links ?? [])] : [];
  const pod = links.some(({ addresses }) => addresses.includes(address)) ? named : others[0];
  return {
    name: pod?.name ?? backend.pod ?? backend.address,
    address,
    node: pod?.nodeName ?? backend.node,
    pod,
  };
}
