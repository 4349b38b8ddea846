/** Planning a pod and applying that, for the agent and the plugin alike. */
import { addAddress } from '../linux/rtnetlink/addresses';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { describeError } from '../model/errors';
import type { SandboxRecord } from '../model/sandbox-record';
import { desiredState, gatewayPodOf } from '../proxy/desired-state';
import type { GatewayConfig } from '../proxy/gateway/config';
import { readTopology, type Topology } from '../proxy/links/topology';
import type { NodeView } from '../proxy/node-view';
import type { ApplyResult, LockedNetns, Programmer } from '../proxy/programmer';
import { setBlackholes } from '../proxy/routes/blackholes';
import { enableForwarding } from '../proxy/routes/forwarding';
import { probeRouters } from '../proxy/routes/probe-routers';
import { shapeLink } from '../proxy/routes/shaping';
import { plansOf } from '../proxy/section';

export interface PlanInputs {
  readonly records: readonly SandboxRecord[];
  readonly links: Topology;
  readonly view: NodeView;
  /** Where the host's root is mounted. */
  readonly hostRoot?: string;
}

export interface ProgramResult extends ApplyResult {
  /** Why a gateway's claims have no limit on their bandwidth. */
  readonly shapingProblem?: string;
}

export async function program(
  programmer: Programmer,
  pod: LockedNetns,
  inputs: PlanInputs,
): Promise<ProgramResult> {
  const { records, links, view } = inputs;
  const gateway = gatewayPodOf(records);
  if (gateway) return programGateway(programmer, pod, inputs, view.gatewayConfigOf(gateway));
  return programmer.apply(pod, desiredState(records, links, view, programmer.heldSlots(pod)));
}

/** A gateway's plans also depend on the addresses that Byway gives its link, and on which routers answer. */
async function programGateway(
  programmer: Programmer,
  pod: LockedNetns,
  { records, links, view, hostRoot }: PlanInputs,
  config: GatewayConfig | undefined,
): Promise<ProgramResult> {
  const { netns } = pod;
  const link = links.links.find(({ name }) => name === GATEWAY_INTERFACE);
  for (const address of config?.staticAddresses ?? []) if (link) addAddress(netns, link.index, address);

  const present = readTopology(netns);
  let sections = desiredState(records, present, view);
  const answeringRouters = probeRouters(netns, plansOf(sections));
  if (answeringRouters.length > 0) sections = desiredState(records, { ...present, answeringRouters }, view);

  const result = await programmer.apply(pod, sections);
  if (result.failures.length > 0) return result;
  try {
    setBlackholes(netns, plansOf(sections));
    enableForwarding(netns, plansOf(sections), hostRoot);
  } catch (error) {
    return { ...result, failures: [error] };
  }
  try {
    shapeLink(netns, plansOf(sections));
    return result;
  } catch (error) {
    // Traffic without a limit is better than none.
    return { ...result, shapingProblem: describeError(error) };
  }
}
