import { GATEWAY_NAMESPACE } from '../model/api/names';
import type { PodReference, SandboxRecord } from '../model/sandbox-record';
import { planGateway } from './gateway/plan';
import { planReturnPaths } from './gateway/return-paths';
import { attachedNetworks, interfacesOf } from './links/networks';
import type { KernelLinks, Topology } from './links/topology';
import { uplinkOf } from './links/uplink';
import type { NodeView } from './node-view';
import { planPolicy } from './policy/plan';
import { type PodSelection, selectPolicies } from './policy/selection';
import { withRetiredPlans } from './retired-plans';
import type { Section } from './section';
import { planServices } from './services/plan';
import type { HeldSlot } from './slots';

/**
 * The only planner: plugin, agent, CHECK and `byway doctor` all call it. Pure. `held` are the slots that the pod was
 * given before, which it keeps.
 */
export function desiredState(
  records: readonly SandboxRecord[],
  links: Topology,
  view: NodeView,
  held: readonly HeldSlot[] = [],
): Section[] {
  const gateway = gatewayPodOf(records);
  if (gateway)
    return [{ name: 'gateway', plans: planGateway(records, links, view.gatewayConfigOf(gateway)) }];

  const networks = attachedNetworks(records, links, view);
  const namespace = podOf(records)?.namespace;
  const client = { namespace, dmz: namespace !== undefined && view.isDmz(namespace) };
  const gateways = namespace === undefined ? [] : view.returnGatewaysOf(namespace);
  const wanted = [...planServices(client, networks, view), ...planReturnPaths(gateways, networks, view)];
  const plans = withRetiredPlans(wanted, held, (names, family) => {
    // By those interfaces, whichever networks they are on now.
    const own = names.flatMap((name) => interfacesOf(networks).find((each) => each.name === name) ?? []);
    return uplinkOf(links, own, family);
  });
  const selected = policySelectionOf(records, links, view);
  // Sections are applied in this order, so that a pod is closed, and has its way back, before it serves.
  return [
    { name: 'policy', plans: [], policy: selected && planPolicy(selected, view.policy) },
    { name: 'return-paths', plans: plans.filter(({ role }) => role?.kind === 'return') },
    { name: 'services', plans: plans.filter(({ role }) => role === undefined) },
  ];
}

/** Nothing selects a gateway or the host. */
export function policySelectionOf(
  records: readonly SandboxRecord[],
  links: KernelLinks,
  view: NodeView,
): PodSelection | undefined {
  const pod = podOf(records);
  return pod && !gatewayPodOf(records) ? selectPolicies(pod, records, links, view) : undefined;
}

/** Every pod there gets a gateway's rules, so one whose balancer is gone is never left as an open router. */
export function gatewayPodOf(records: readonly SandboxRecord[]): PodReference | undefined {
  const pod = podOf(records);
  return pod?.namespace === GATEWAY_NAMESPACE ? pod : undefined;
}

function podOf(records: readonly SandboxRecord[]): PodReference | undefined {
  return records.find(({ pod }) => pod !== undefined)?.pod;
}
