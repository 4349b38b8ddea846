/**
 * A pod that admits a gateway can't tell for whose Service the gateway forwards. So gateways forward to such ports
 * only for the Services of the pod's own namespace. Pure.
 */
import { GATEWAY_NAMESPACE } from '../api/names';
import { type Labels, matches, type Selector, selectsNamespace } from '../selector';
import { type Policy, type PolicyPort, type PolicyRule, type PortRange, portsOn } from './policy';
import { restrictedPorts, type TargetPod, type TargetPorts } from './target-ports';

/** A pod with more has all its ports closed, so that no tenant decides how large a PeerSlice's entries are. */
const MAX_RANGES = 16;

export interface ClosedPorts {
  /** The pod's. */
  readonly namespace: string;
  /** Absent: all. */
  readonly ports?: readonly PortRange[];
}

/** An ingress rule that admits only some, among whom a gateway may be. */
export interface GatewayRule {
  readonly podSelector: Selector;
  /** Absent: all. */
  readonly ports?: readonly PolicyPort[];
}

/** `gatewayLabels` are those of the gateways' namespace. */
export function gatewayRulesOf({ podSelector, ingress = [] }: Policy, gatewayLabels?: Labels): GatewayRule[] {
  const mayAdmit = ({ peers }: PolicyRule): boolean =>
    peers !== undefined &&
    (peers.blocks.length > 0 ||
      peers.selectors.some(({ namespaces }) =>
        typeof namespaces === 'string'
          ? namespaces === GATEWAY_NAMESPACE
          : selectsNamespace(namespaces, gatewayLabels),
      ));
  return ingress.filter(mayAdmit).map(({ ports }) => ({ podSelector, ports }));
}

/** `targets` and `rules` are those of the pod's namespace on one network. */
export function closedPortsOf(
  pod: Required<TargetPod> & { readonly namespace: string },
  targets: readonly TargetPorts[],
  rules: readonly GatewayRule[],
): ClosedPorts | undefined {
  const { namespace, labels, namedPorts } = pod;
  const selecting = rules.filter(({ podSelector }) => matches(podSelector, labels));
  if (selecting.some(({ ports }) => !ports)) return { namespace };
  const all = [
    ...restrictedPorts(targets, pod).map(({ protocol, port }) => ({ protocol, first: port, last: port })),
    ...selecting.flatMap(({ ports = [] }) => portsOn(ports, namedPorts)),
  ];
  const distinct = new Map(all.map((each) => [`${each.protocol} ${each.first} ${each.last}`, each]));
  if (distinct.size === 0) return undefined;
  if (distinct.size > MAX_RANGES) return { namespace };
  return { namespace, ports: [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, range]) => range) };
}
