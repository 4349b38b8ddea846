import type { SliceEndpoint } from '../../kube/objects';
import { type Address, type Family, familyOf, formatAddress, parseAddress } from '../../model/net/address';
import type { NamedPort } from '../../model/net/protocol';
import { resolvePorts } from '../../proxy/services/choose-backends';
import { readServiceSpec } from '../../proxy/services/resolve';
import { unpackEndpoints } from '../../proxy/services/service';
import { unreachableFrom, type ExplainContext, type UsedSlice } from './context';
import { askedPorts } from './steps/service';

export interface PathBackend {
  readonly address: string;
  readonly port?: number;
  readonly pod?: string;
  readonly node?: string;
  readonly state: 'ready' | 'not ready' | 'terminating';
  /** Whether new connections go to it. */
  readonly used: boolean;
}

/** One port of one address that clients connect to, and where it leads. */
export interface Path {
  /** A ClusterIP, or a headless Service's DNS name. */
  readonly address: string;
  readonly family: Family;
  readonly port?: number;
  readonly protocol?: string;
  readonly portName?: string;
  /** `direct`: the client picks a backend from the DNS answer. */
  readonly fate: 'forwarded' | 'refused' | 'dropped' | 'direct';
  readonly backends: readonly PathBackend[];
}

export function pathsOf(context: ExplainContext): Path[] {
  const { service, client, facts } = context;
  const spec = readServiceSpec(service);
  if (!spec) return headlessPaths(context);
  const name = client?.nodeName ?? '';
  const node = { name, zone: facts.nodes?.get(name)?.zone, unreachable: unreachableFrom(context, name) };
  const asked = new Set(askedPorts(context).map((port) => port.name ?? ''));
  const slices = facts.limits?.refusalOf(spec.namespace, spec.name) ? [] : context.slices;
  const ports = spec.ports.filter((port) => asked.has(port.name));
  // Without a client, every backend counts that some node would use.
  const policy = { local: spec.local && client !== undefined };
  return spec.clusterIPs.flatMap((address) => {
    const family = familyOf(address);
    const listed = listEndpoints(slices, family);
    const resolved = resolvePorts(policy, ports, { family, slices, node });
    return ports.map((port, index): Path => {
      const { backends, drop } = resolved[index] ?? {};
      const chosen = new Set(
        (backends ? unpackEndpoints(backends, family) : []).map((each) => `${each.address} ${each.port}`),
      );
      return {
        address: formatAddress(address),
        family,
        port: port.port,
        protocol: port.protocol,
        portName: port.name || undefined,
        fate: chosen.size > 0 ? 'forwarded' : drop ? 'dropped' : 'refused',
        backends: backendsOf(listed, port, chosen),
      };
    });
  });
}

function headlessPaths({ info, slices }: ExplainContext): Path[] {
  const paths = info.families.map((family): Path => {
    const backends = new Map(listEndpoints(slices, family).map(({ address, backend }) => [address, backend]));
    return {
      address: `${info.name}.${info.namespace}.svc`,
      family,
      fate: 'direct',
      backends: [...backends.values()].map((backend) => ({ ...backend, used: backend.state === 'ready' })),
    };
  });
  return paths.filter(({ backends }) => backends.length > 0);
}

interface ListedEndpoint {
  readonly address: Address;
  /** Its slice's port numbers, by `portKey`. */
  readonly targets: ReadonlyMap<string, number>;
  readonly backend: Omit<PathBackend, 'port' | 'used'>;
}

/** In the order of their addresses. An endpoint that is moving between slices is listed twice. */
function listEndpoints(slices: readonly UsedSlice[], family: Family): ListedEndpoint[] {
  return slices
    .filter((slice) => slice.family === family)
    .flatMap(({ ports, endpoints }) => {
      const targets = new Map(ports.map((each) => [portKey(each), each.port]));
      return endpoints.flatMap((endpoint) => {
        const address = parseAddress(endpoint.addresses[0] ?? '');
        if (!address) return [];
        const backend = {
          address: formatAddress(address),
          pod: endpoint.targetRef?.name,
          node: endpoint.nodeName,
          state: stateOf(endpoint),
        };
        return { address, targets, backend };
      });
    })
    .sort((a, b) => Number(a.address > b.address) - Number(a.address < b.address));
}

function backendsOf(
  listed: readonly ListedEndpoint[],
  servicePort: NamedPort,
  chosen: ReadonlySet<string>,
): PathBackend[] {
  const name = portKey(servicePort);
  const backends = new Map<string, PathBackend>();
  for (const { address, targets, backend } of listed) {
    const port = targets.get(name);
    if (port === undefined) continue;
    const key = `${address} ${port}`;
    backends.set(key, {
      address: backend.address,
      port,
      pod: backend.pod,
      node: backend.node,
      state: backend.state,
      used: chosen.has(key),
    });
  }
  return [...backends.values()];
}

function portKey({ protocol, name }: { readonly protocol: string; readonly name: string }): string {
  return `${protocol} ${name}`;
}

function stateOf({ conditions: { ready = true, terminating } = {} }: SliceEndpoint): PathBackend['state'] {
  if (ready) return 'ready';
  return terminating ? 'terminating' : 'not ready';
}
