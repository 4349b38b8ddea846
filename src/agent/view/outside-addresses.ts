import { keyOf } from '../../kube/objects';
import { Memo } from '../../proxy/memo';
import type { OutsideAddress, PortNumber } from '../../proxy/services/service';
import type { SharePort } from '../../model/api/balancer';
import type { Balancer } from './balancer';

/** A Service's place on one balancer. */
export interface Exposure {
  readonly uid: string;
  readonly outside: readonly OutsideAddress[];
}

const exposures = new Memo<Balancer, Map<string, Exposure>>();

/** By the Service's `namespace/name`. */
export function exposuresOn(balancer: Balancer): ReadonlyMap<string, Exposure> {
  return exposures.get(balancer, 0, () => {
    const found = new Map<string, Exposure>();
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
