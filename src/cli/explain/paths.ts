import type { SliceEndpoint } from '../../kube/objects';
import { familyOf, formatAddress, parseAddress, type Family } from '../../model/address';
import { resolvePorts, type ServicePort } from '../../proxy/ports';
import { readServiceSpec } from '../../proxy/resolve';
import { unpackEndpoints } from '../../proxy/service';
import { askedPorts } from './service-steps';
import type { Subject, UsedSlice } from './subject';

export interface PathEnd {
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
  readonly backends: readonly PathEnd[];
}

export function pathsOf(subject: Subject): Path[] {
  const { service, client, facts } = subject;
  const spec = readServiceSpec(service);
  if (!spec) return headlessPaths(subject);
  const name = client?.nodeName ?? '';
  const node = { name, zone: facts.nodes?.get(name)?.zone };
  const asked = new Set(askedPorts(subject).map((port) => port.name ?? ''));
  const slices = facts.limits?.refusalOf(spec.namespace, spec.name) ? [] : subject.slices;
  return spec.clusterIPs.flatMap((address) => {
    const family = familyOf(address);
    return spec.ports
      .filter((port) => asked.has(port.name))
      .map((port): Path => {
        // Without a client, every backend counts that some node would use.
        const policy = { local: spec.local && client !== undefined };
        const [resolved] = resolvePorts(policy, [port], { family, slices, node });
        const chosen = new Set(
          (resolved ? unpackEndpoints(resolved.backends, family) : []).map(
            (each) => `${formatAddress(each.address)} ${each.port}`,
          ),
        );
        return {
          address: formatAddress(address),
          family,
          port: port.port,
          protocol: port.protocol,
          portName: port.name || undefined,
          fate: chosen.size > 0 ? 'forwarded' : resolved?.drop ? 'dropped' : 'refused',
          backends: endsOf(slices, family, port).map((end) => ({
            ...end,
            used: chosen.has(`${end.address} ${end.port ?? ''}`),
          })),
        };
      });
  });
}

function headlessPaths({ cached, slices }: Subject): Path[] {
  const paths = cached.families.map((family): Path => ({
    address: `${cached.name}.${cached.namespace}.svc`,
    family,
    fate: 'direct',
    backends: endsOf(slices, family).map((end) => ({ ...end, used: end.state === 'ready' })),
  }));
  return paths.filter(({ backends }) => backends.length > 0);
}

function endsOf(slices: readonly UsedSlice[], family: Family, port?: ServicePort): Omit<PathEnd, 'used'>[] {
  const ends = slices.flatMap((slice) => {
    const target = slice.ports.find(
      ({ name, protocol }) => name === port?.name && protocol === port.protocol,
    );
    if (slice.family !== family || (port && !target)) return [];
    return slice.endpoints.flatMap((endpoint) => {
      const address = parseAddress(endpoint.addresses[0] ?? '');
      return address ? { address, endpoint, port: target?.port } : [];
    });
  });
  // An endpoint that is moving between slices is in both.
  return [...new Map(ends.map((end) => [`${end.address} ${end.port ?? ''}`, end]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { address, endpoint, port: number }]) => ({
      address: formatAddress(address),
      port: number,
      pod: endpoint.targetRef?.name,
      node: endpoint.nodeName,
      state: stateOf(endpoint),
    }));
}

function stateOf({ conditions: { ready = true, terminating } = {} }: SliceEndpoint): PathEnd['state'] {
  if (ready) return 'ready';
  return terminating ? 'terminating' : 'not ready';
}
