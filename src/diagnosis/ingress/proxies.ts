/** What keeps an Ingress's proxies from serving it. */
import { Label } from '../../model/api/names';
import { printable, type Problem } from '../../model/problem';
import { EXPOSED } from '../exposure';
import type { ServiceInfo } from '../objects/service';
import type { ProxyDeployment } from './objects';

/** The proxies' Service says why it has no address, such as a port that another Service holds. */
export function exposureProblemOf(service: ServiceInfo | undefined): Problem | undefined {
  const condition = service?.published.conditions.find(({ type }) => type === EXPOSED);
  if (!service || !condition || condition.status === 'True') return undefined;
  return {
    reason: condition.reason,
    cause: `The proxies' Service ${service.name} reports: ${printable(condition.message).replace(/\.$/, '')}`,
    cure: `See "byway explain ${service.namespace}/${service.name}"`,
    mayBeTransient: true,
  };
}

export function proxiesNotReady({
  namespace,
  name,
  wanted,
  ready,
  failure,
}: ProxyDeployment): Problem | undefined {
  if (ready >= wanted && failure === undefined) return undefined;
  return {
    reason: 'ProxiesNotReady',
    dedupKey: failure === undefined ? '' : 'failure',
    cause: `${ready} of ${wanted} proxies are ready${failure ? `: ${printable(failure).replace(/\.$/, '')}` : ''}`,
    cure: `If that lasts, see "kubectl -n ${namespace} describe pods -l ${Label.IngressProxy}=${name}"`,
    mayBeTransient: true,
  };
}
