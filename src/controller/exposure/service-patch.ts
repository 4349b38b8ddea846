import { isDeepStrictEqual } from 'node:util';
import { nextConditions } from '../../kube/conditions';
import { Annotation } from '../../model/api/names';
import { formatPortals } from '../../model/api/portals';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { jsonRoundTrip, trueUnless } from '../status-writer';
import type { ServicePortals } from './portals';
import { EXPOSED } from '../../diagnosis/exposure';
import type { Problem } from '../../model/problem';

const WAITING = {
  reason: 'Pending',
  cause: 'No gateway answers for the Service yet',
  cure: 'If that lasts, see its Events and "kubectl get loadbalancers -o wide"',
};

/** The merge patch that makes the Service show its portals, or `undefined` if it already does. */
export function servicePatch(
  service: ServiceInfo,
  reachable: ServicePortals,
  problems: readonly Problem[],
): object | undefined {
  const { resourceVersion, exposure, intent, published } = service;
  const { portals } = reachable;
  const text = formatPortals(portals, published.portalsRoomBytes);
  const addresses = portals.flatMap((portal) => (portal.type === 'LoadBalancer' ? portal.addresses : []));
  // The status of another implementation's load balancer isn't ours to change.
  const isOurs = exposure?.balancer !== undefined;
  const ingress = addresses.map((ip) => ({ ip, ipMode: 'Proxy' }));

  const problem = problems[0] ?? (reachable.waiting || portals.length < 2 ? WAITING : undefined);
  const states = exposure && intent.served ? [trueUnless(EXPOSED, 'Answering', problem)] : [];
  const others = published.conditions.filter(({ type }) => type !== EXPOSED);
  const ours = jsonRoundTrip(nextConditions(states, published.conditions, undefined)) as object[];

  const status = {
    ...(isOurs && !isDeepStrictEqual(addresses, published.ingress) && { loadBalancer: { ingress } }),
    ...(!isDeepStrictEqual(
      ours,
      published.conditions.filter(({ type }) => type === EXPOSED),
    ) && {
      conditions: [...others, ...ours],
    }),
  };
  if (text === published.portalsText && Object.keys(status).length === 0) return undefined;
  return { metadata: { resourceVersion, annotations: { [Annotation.Portals]: text ?? null } }, status };
}
