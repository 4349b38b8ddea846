/** The connections that a Service's paths come to, for policies to be judged on. */
import type { DestinationPort } from '../../../diagnosis/connection';
import { onLinkTest } from '../../../diagnosis/gateway-subnets';
import { keyOf } from '../../../kube/objects';
import type { BalancerStatus } from '../../../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../../model/api/names';
import { append } from '../../../model/groups';
import { type Address, familyOf, formatAddress, ofFamily, parseAddresses } from '../../../model/net/address';
import { isIpvlan } from '../../../model/npwg/parent-links';
import { check, withSeverity } from '../../check';
import type { UsedBackend } from '../backends';
import { clientLinks, onNetwork, type ExplainContext } from '../context';
import type { ConnectionEnd, PodConnection } from '../policy/judge';
import { destinationPorts, portsOfPod } from '../policy/ports';
import { checkPolicies, type PolicyStep } from '../policy/step';
import { outsidePortals } from './gateways';
import type { PortalReport } from './outside';
import { askedPorts } from './service';

/** Of a client that could also connect to the ClusterIP. */
export const DENIED_AT_OUTSIDE_ADDRESS = 'DeniedAtOutsideAddress';

/** Leaves out a step that has nothing to say, as in a cluster without policies. */
export function checkServicePolicies(
  context: ExplainContext,
  backends: readonly UsedBackend[],
): PolicyStep | undefined {
  const ports = headlessPorts(context);
  const direct = backends.flatMap((backend) =>
    clientEnds(context, backend.address).flatMap((from) =>
      toBackend(context, from, backend, ports?.get(backend.address) ?? (ports && [])),
    ),
  );
  const found = checkPolicies('Policies', context.facts, direct);
  if (found.isOpen) return undefined;
  return context.client ? found : { ...found, connections: [] };
}

/** A client's egress is judged on the outside address, and a backend's ingress on the address that the gateway sends from. */
export function checkOutsidePolicies(
  context: ExplainContext,
  backends: readonly UsedBackend[],
  waysIn: readonly PortalReport[],
): PolicyStep | undefined {
  const connections = outsidePortals(waysIn).flatMap((portal) =>
    parseAddresses(portal.addresses).flatMap((address) => [
      ...toOutsideAddress(context, portal, address),
      ...fromGateways(context, portal, address, backends),
    ]),
  );
  const keyed = connections.map(
    (each) => [JSON.stringify([each.from.address, each.to.address, each.port]), each] as const,
  );
  const found = checkPolicies('Outside policies', context.facts, [...new Map(keyed).values()]);
  if (found.isOpen) return undefined;
  if (!context.client) return found;
  // A pod that connects to the ClusterIP needs none of this.
  const { name, summary, problems } = found.step;
  const denied = problems
    .filter(({ severity }) => severity === 'error')
    .map((problem) => withSeverity('warning', { ...problem, reason: DENIED_AT_OUTSIDE_ADDRESS }));
  return denied.length > 0 ? { ...found, step: check(name, summary, ...denied) } : undefined;
}

/** None for a client that has no address of that family. */
function clientEnds(context: ExplainContext, destination: Address): ConnectionEnd[] {
  const { client, facts } = context;
  if (!client || client.hostNetwork) return [{ name: client ? keyOf(client) : 'any client' }];
  const own = [...clientLinks(context), ...onNetwork(context, client.report?.links ?? [])];
  const address = ofFamily(
    own.flatMap(({ addresses }) => addresses),
    familyOf(destination),
  );
  // Without PodNetworks it isn't known which of its links is on the network.
  const isUnplaced = own.length === 0 && !facts.podNetworks;
  return address || isUnplaced ? [{ name: keyOf(client), address, pod: client }] : [];
}

function toBackend(
  { intent }: ExplainContext,
  from: ConnectionEnd,
  { name, address, pod, ports }: UsedBackend,
  asked: readonly DestinationPort[] = destinationPorts(ports),
): PodConnection[] {
  const to = { name: pod ? keyOf(pod) : name, address, pod };
  return (asked.length > 0 ? asked : [undefined]).map((port) => ({
    attachment: intent.attachment,
    from,
    to,
    port,
  }));
}

/** A headless Service's paths have no ports. Its slices do, and its client may also name any other. */
function headlessPorts(context: ExplainContext): Map<Address, DestinationPort[]> | undefined {
  const { info, slices, port } = context;
  if (!info.headless) return undefined;
  const names = new Set(askedPorts(context).map(({ name = '' }) => name));
  const found = new Map<Address, DestinationPort[]>();
  for (const { ports, backends } of slices) {
    const listed = ports.filter(({ name }) => names.has(name)).map((each) => `${each.port}/${each.protocol}`);
    const asked = names.size > 0 ? destinationPorts(listed) : portsOfPod(undefined, port);
    for (const { address } of backends) for (const each of asked) append(found, address, each);
  }
  return found;
}

function toOutsideAddress(context: ExplainContext, portal: PortalReport, address: Address): PodConnection[] {
  if (!context.client) return [];
  const to = { name: formatAddress(address), address, pod: gatewaysOf(context, portal)[0]?.pod };
  const ports = portal.ports.filter(
    (each) => portal.type === 'NodePort' || askedPorts(context).some(({ port }) => port === each.port),
  );
  return clientEnds(context, address).flatMap((from) =>
    destinationPorts(ports.map(({ port, protocol }) => `${port}/${protocol}`)).map((port) => ({
      attachment: context.intent.attachment,
      from,
      to,
      port,
    })),
  );
}

function statusOf({ facts }: ExplainContext, portal: PortalReport): BalancerStatus {
  return facts.balancers?.find(({ metadata }) => metadata.name === portal.balancer?.name)?.status ?? {};
}

function gatewaysOf(
  context: ExplainContext,
  portal: PortalReport,
): (ConnectionEnd & { addresses: Address[] })[] {
  return (statusOf(context, portal).members ?? []).map(({ name, uid, addresses }) => ({
    name: `${GATEWAY_NAMESPACE}/${name}`,
    pod: context.facts.pods.get(GATEWAY_NAMESPACE)?.find((each) => each.uid === uid),
    addresses: parseAddresses(addresses),
  }));
}

function fromGateways(
  context: ExplainContext,
  portal: PortalReport,
  address: Address,
  all: readonly UsedBackend[],
): PodConnection[] {
  const { facts, info, intent, slices } = context;
  const status = statusOf(context, portal);
  const isOnLink = onLinkTest(status, facts.attachmentFacts);
  const backends = all.filter((backend) => familyOf(backend.address) === familyOf(address));
  const routed = new Set(backends.filter((backend) => isOnLink(backend.address) === false));
  const canReturn =
    intent.backends.from !== 'slices' &&
    !isIpvlan(facts.attachments.get(status.network ?? '') ?? '') &&
    !slices.some(({ hasGuests }) => hasGuests) &&
    // Under Cluster, all backends of a port see the same address.
    (info.externalLocal || routed.size === 0);
  const isHeldOnLink = status.members?.some(({ bgp }) => bgp) ? false : isOnLink(address);
  const withReturnPath = gatewayEnds(context, portal, address, { hasReturnPath: true, isHeldOnLink });
  const without = gatewayEnds(context, portal, address, { hasReturnPath: false, isHeldOnLink });
  return backends.flatMap((backend) =>
    (canReturn && !routed.has(backend) ? withReturnPath : without).flatMap((from) =>
      toBackend(context, from, backend),
    ),
  );
}

/** Whom a backend sees. A standby counts too, as it may take over at any time. */
function gatewayEnds(
  context: ExplainContext,
  portal: PortalReport,
  address: Address,
  { hasReturnPath, isHeldOnLink }: { hasReturnPath: boolean; isHeldOnLink: boolean | undefined },
): ConnectionEnd[] {
  const { info, client } = context;
  const gateways = gatewaysOf(context, portal);
  const [first] = gateways;
  if (!first) return [];
  // The backends then see a named client as they do at the ClusterIP.
  if (hasReturnPath && info.externalLocal) return client ? [] : [{ name: 'an outside client' }];
  const shared = { name: first.name, pod: first.pod, address };
  if (hasReturnPath || isHeldOnLink) return [shared];
  const own = gateways.flatMap(({ name, pod, addresses }) => {
    const source = ofFamily(addresses, familyOf(address));
    return source ? { name, pod, address: source } : [];
  });
  // Where the gateways' subnet is unknown, it may be either.
  return isHeldOnLink === false ? own : [shared, ...own];
}
