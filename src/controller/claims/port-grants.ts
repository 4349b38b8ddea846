import type { Share, SharePort } from '../../model/api/balancer';
import type { PortRequest } from './port-requests';
import type { Problem } from '../../model/problem';

/** Keeps a balancer's status well within what the API server stores, whatever one tenant asks for. */
export const MAX_BALANCER_PORTS = 4096;

export interface PortGrant {
  readonly ports: readonly SharePort[];
  readonly refused: ReadonlyMap<PortRequest, Problem>;
}

/**
 * A Service keeps the ports that it has, whoever else asks. It gets its new ones all or none, since clients that
 * were told its address would otherwise reach another Service on some. At most `spare` are added.
 */
export function grantPorts(
  present: Share | undefined,
  portRequests: readonly PortRequest[],
  spare: number,
): PortGrant {
  const holders = new Map(present?.ports.map((port) => [nameOf(port), port.service.uid]));
  const isHeld = (port: SharePort): boolean => holders.get(nameOf(port)) === port.service.uid;
  const granted = new Map(
    portRequests.flatMap(({ ports }) => ports.filter(isHeld)).map((port) => [nameOf(port), port]),
  );
  const limit = holders.size + spare;
  const refused = new Map<PortRequest, Problem>();
  for (const request of portRequests) {
    const added = request.ports.filter((port) => !isHeld(port));
    const [conflicting] = added.flatMap((port) => granted.get(nameOf(port)) ?? []);
    if (conflicting) refused.set(request, portConflict(request, conflicting));
    else if (added.length > 0 && granted.size + added.length > limit) refused.set(request, TOO_MANY_PORTS);
    else for (const port of added) granted.set(nameOf(port), port);
  }
  const ports = [...granted.values()].sort((a, b) => a.port - b.port || a.protocol.localeCompare(b.protocol));
  return { ports, refused };
}

/** How many ports a new share needs room for. None if no balancer could hold them, as `grantPorts` will report. */
export function portsNeeded(portRequests: readonly PortRequest[]): number {
  const { size } = new Set(portRequests.flatMap(({ ports }) => ports.map(nameOf)));
  return size <= MAX_BALANCER_PORTS ? size : 0;
}

function nameOf({ protocol, port }: SharePort): string {
  return `${port}/${protocol}`;
}

function portConflict({ service }: PortRequest, conflicting: SharePort): Problem {
  const holder =
    conflicting.service.namespace === service.namespace ? `Service ${conflicting.service.name}` : 'another';
  return {
    reason: 'PortConflict',
    cause: `Service ${service.name} asks for port ${nameOf(conflicting)}, which ${holder} has at that address`,
    cure: 'Change the port, or use another address',
  };
}

const TOO_MANY_PORTS = {
  reason: 'TooManyPorts',
  cause: `The Service's ports would take its load balancer past the limit of ${MAX_BALANCER_PORTS}`,
  cure: 'Use fewer ports, or a claim on another balancer',
};
