/** The Services that one pod reaches, and those that it backs. */
import { keyOf, type Service } from '../../../kube/objects';
import { formatAddress } from '../../../model/net/address';
import { readServiceIntent } from '../../../model/service/intent';
import { selects } from '../../../diagnosis/pod-selection';
import { socketAddress } from '../../output/words';
import { reportService, type ServiceReport } from '../../status/services';
import { clientLinks, contextOf, type ExplainContext } from '../context';
import { pathsOf, type PathBackend } from '../paths';
import type { PodContext } from './gather';

export interface BackedService {
  readonly service: string;
  readonly network: string;
  /** Where the Service's connections reach the pod, each as `192.0.2.1:8080/TCP`. A headless one has bare addresses. */
  readonly endpoints: readonly string[];
  /** The last three are for a pod that the Service selects, and that is in none of its slices. */
  readonly state: PathBackend['state'] | 'not running' | 'not on the network' | 'not published';
}

/** Each as `explain SERVICE --from POD` finds it, also where that is refused. */
export function reachedServices(context: PodContext): ServiceReport[] {
  return servicesOnItsNetworks(context).map((service) => reportService(service, context.facts, context.pod));
}

export function backedServices(context: PodContext): BackedService[] {
  const { pod, services, facts } = context;
  const onItsNetworks = new Set(servicesOnItsNetworks(context));
  return services
    .filter((service) => service.metadata.namespace === pod.namespace || onItsNetworks.has(service))
    .flatMap((service) => contextOf({ service, client: pod }, facts) ?? [])
    .flatMap((each) => backedService(context, each) ?? []);
}

function servicesOnItsNetworks({ pod, services, facts: { networks } }: PodContext): Service[] {
  const joined = new Set(pod.running?.links.map(({ attachment }) => networks.keyOf(attachment)));
  return services.filter((service) => {
    const intent = readServiceIntent(service);
    return intent.served && joined.has(networks.keyOf(intent.attachment));
  });
}

function backedService({ pod }: PodContext, context: ExplainContext): BackedService | undefined {
  const { info, intent } = context;
  const links = clientLinks(context);
  // A slice that a user wrote needn't name the pod, and may be in another namespace.
  const own = new Set(links.flatMap(({ addresses }) => addresses.map(formatAddress)));
  const isThePod = (backend: PathBackend): boolean =>
    intent.backends.from === 'slices'
      ? own.has(backend.address)
      : info.namespace === pod.namespace && backend.pod === pod.name;
  const listed = pathsOf(context).flatMap(({ backends, protocol = '' }) =>
    backends.filter(isThePod).map(({ address, port, state }) => ({
      state,
      endpoint: port === undefined ? address : `${socketAddress(address, port)}/${protocol}`,
    })),
  );
  const isSelected =
    info.namespace === pod.namespace &&
    intent.backends.from !== 'unreadable-annotation' &&
    selects(info, pod);
  if (listed.length === 0 && !isSelected) return undefined;
  const unlisted = links.length > 0 ? 'not published' : 'not on the network';
  return {
    service: keyOf(info),
    network: intent.attachment,
    endpoints: [...new Set(listed.map(({ endpoint }) => endpoint))],
    state: listed[0]?.state ?? (pod.running ? unlisted : 'not running'),
  };
}
