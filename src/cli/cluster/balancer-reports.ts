/** Pools, balancers and claims, as both `status` and `explain` report them. */
import type { AddressPool, Condition, LoadBalancer, LoadBalancerClaim } from '../../kube/objects';
import { activeMembers } from '../../model/api/balancer';
import type { BgpSession } from '../../model/api/bgp';

/** `Ready`, or the reason why not. */
export interface ReadyState {
  readonly state: string;
  readonly message?: string;
}

export interface PoolReport extends ReadyState {
  readonly name: string;
  readonly network: string;
  readonly cidrs: readonly string[];
  readonly allocation: string;
  readonly used?: string;
  readonly free?: string;
}

export interface BalancerReport extends ReadyState {
  readonly name: string;
  readonly className: string;
  readonly network?: string;
  readonly bandwidth?: string;
  readonly allocated?: string;
  readonly sharedAddresses: readonly string[];
  readonly gateways: readonly GatewaySummary[];
}

export interface GatewaySummary {
  readonly pod: string;
  readonly node?: string;
  /** It carries traffic. */
  readonly active: boolean;
  /** Present where its class has `bgp`. */
  readonly sessions?: readonly BgpSession[];
}

export interface ClaimReport extends ReadyState {
  readonly namespace: string;
  readonly name: string;
  readonly className: string;
  readonly phase: string;
  readonly addresses: readonly string[];
  readonly bandwidth?: string;
  readonly balancer?: string;
}

export function readyStateOf(conditions: readonly Condition[] = []): ReadyState {
  const ready = conditions.find(({ type }) => type === 'Ready');
  if (!ready) return { state: 'Pending', message: "The controller hasn't reported on it yet." };
  if (ready.status !== 'True') return { state: ready.reason, message: ready.message };
  const degraded = conditions.find(({ type, status }) => type === 'Degraded' && status === 'True');
  return degraded ? { state: 'Degraded', message: degraded.message } : { state: 'Ready' };
}

export function reportPool({ metadata: { name }, spec, status = {} }: AddressPool): PoolReport {
  const { network, cidrs, allocation } = spec;
  return {
    name,
    network,
    cidrs,
    allocation,
    used: status.used,
    free: status.free,
    ...readyStateOf(status.conditions),
  };
}

export function reportBalancer({ metadata, spec, status = {} }: LoadBalancer): BalancerReport {
  const active = activeMembers(status);
  return {
    name: metadata.name,
    className: spec.className,
    network: status.network,
    bandwidth: spec.bandwidth?.toString(),
    allocated: status.allocated,
    sharedAddresses: status.sharedAddresses ?? [],
    gateways: (status.members ?? []).map((member) => ({
      pod: member.name,
      node: member.node,
      active: active.includes(member),
      sessions: member.bgp?.sessions,
    })),
    ...readyStateOf(status.conditions),
  };
}

export function reportClaim({ metadata, spec, status = {} }: LoadBalancerClaim): ClaimReport {
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    className: spec.className,
    phase: status.phase ?? 'Pending',
    addresses: status.addresses ?? [],
    bandwidth: spec.bandwidth?.toString(),
    balancer: status.loadBalancerName,
    ...readyStateOf(status.conditions),
  };
}
