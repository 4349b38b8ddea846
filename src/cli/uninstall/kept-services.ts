/** What the Services that outlast Byway need to work on the primary network. Pure. */
import { keyOf, type Service } from '../../kube/objects';
import { Annotation, Label, PROXY_NAME } from '../../model/api/names';
import { quote } from '../../model/problem';
import { classNameOf } from '../../model/service/exposure';
import { count } from '../output/words';

export function describeKeptServices(labelled: readonly Service[]): string[] {
  // Those that the controller made for Ingresses go with it.
  const services = labelled.filter(({ metadata }) => !metadata.labels?.[Label.IngressProxy]);
  if (services.length === 0) return [];
  return [
    '',
    `No Service is deleted. ${count(services.length, 'Service')} ${services.length === 1 ? 'has' : 'have'} Byway's label, which turns kube-proxy off:`,
    ...services.flatMap((service) => [
      `  ${keyOf(service.metadata)}`,
      ...needsOf(service).map((need) => `    ${need}`),
    ]),
    'To serve them on the primary network, remove the label, here and wherever they are applied from:',
    `  kubectl label services -A -l ${Label.ProxyName}=${PROXY_NAME} ${Label.ProxyName}-`,
  ];
}

/** Besides losing the label. */
function needsOf(service: Service): string[] {
  const { metadata, spec = {} } = service;
  if (spec.type === 'ExternalName') return [];
  const { [Annotation.Selector]: selector, [Annotation.Visibility]: visibility } = metadata.annotations ?? {};
  const hasSelector = Object.keys(spec.selector ?? {}).length > 0;
  const needs: [applies: boolean, need: string][] = [
    [
      !hasSelector && selector !== undefined,
      `It needs a spec.selector in place of ${Annotation.Selector}: ${quote(selector)}.`,
    ],
    [
      !hasSelector && selector === undefined,
      'Its EndpointSlices must list addresses that the primary network reaches.',
    ],
    [
      classNameOf(service) !== undefined,
      "It loses its outside address. For another load balancer, create it again without Byway's spec.loadBalancerClass.",
    ],
    [
      (spec.externalIPs ?? []).length > 0,
      'Its spec.externalIPs must be routed to the nodes, or be removed: kube-proxy would capture them.',
    ],
    [
      spec.ports?.some(({ nodePort }) => nodePort) ?? false,
      "Its node ports would open on every node's own addresses.",
    ],
    [
      visibility !== undefined && visibility.trim() !== 'cluster',
      `${Annotation.Visibility} no longer holds, so it needs a NetworkPolicy to stay closed.`,
    ],
  ];
  return needs.filter(([applies]) => applies).map(([, need]) => need);
}
