import { keyOf } from '../../kube/objects';
import type { SharePort } from '../../model/api/balancer';
import { Memo } from '../../proxy/memo';
import type { OutsideAddress, PortNumber } from '../../proxy/services/service';
import type { Balancer } from './balancer';

/** A Service's place on one balancer. */
export interface OutsidePorts {
  readonly uid: string;
  readonly outside: readonly OutsideAddress[];
}

const known = new Memo<Balancer, Map<string, OutsidePorts>>();

/** By the Service's `namespace/name`. */
export function outsidePortsOn(balancer: Balancer): ReadonlyMap<string, OutsidePorts> {
  return known.get(balancer, 0, () => {
    const found = new Map<string, OutsidePorts>();
    for (const { addresses, ports } of balancer.shares) {
      for (const { service, own } of byService(ports)) {
        const numbers = own.map(({ protocol, port }): PortNumber => ({ protocol, port }));
        const earlier = found.get(keyOf(service));
        const outside = [
          ...(earlier?.uid === service.uid ? earlier.outside : []),
          ...addresses.map((address) => ({ address, ports: numbers })),
        ];
        found.set(keyOf(service), { uid: service.uid, outside });
      }
    }
    return found;
  });
}

export function byService(
  ports: readonly SharePort[],
): { service: SharePort['service']; own: SharePort[] }[] {
  const groups = new Map<string, { service: SharePort['service']; own: SharePort[] }>();
  for (const port of ports) {
    const { service } = port;
    if (!groups.get(service.uid)?.own.push(port)) groups.set(service.uid, { service, own: [port] });
  }
  return [...groups.values()];
}
