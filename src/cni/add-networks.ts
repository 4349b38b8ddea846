import { AgentClient } from '../agent/socket/client';
import { planLinks } from '../attach/plan-links';
import type { JsonObject } from '../model/typed-json';
import { attachPod } from '../sandbox/attach-pod';
import { withContainer } from '../sandbox/container-lock';
import { setUp } from '../sandbox/set-up';
import type { AddCall } from './call';
import { required } from './environment';
import { linksMadeByMultus } from './multus-links';
import { linkRequestsFor, podOf, requestsToAttach } from './requests';
import { guardingWhereabouts } from './whereabouts';

/** ADD for a pod that has, or may have, secondary networks. */
export async function addNetworks(base: Omit<AddCall, 'pod' | 'agent'>): Promise<JsonObject> {
  const call = { ...base, pod: podOf(base.args), agent: new AgentClient(base.layout) };
  try {
    const result = await (call.config.attach ? attach(call) : observe(call));
    if (result) call.agent.notify(call.containerId, 'ADD', false);
    return result ?? call.prevResult;
  } catch (error) {
    call.agent.notify(call.containerId, 'ADD', true);
    throw error;
  }
}

/** Byway makes the links. Gives `undefined` for a pod that asks for none. */
async function attach(call: AddCall): Promise<JsonObject | undefined> {
  const { config, containerId, ifname, netnsPath, args, pod, prevResult } = call;
  const requests = requestsToAttach(call);
  if (requests.length === 0) return undefined;
  const cniPath = required(call.env, 'CNI_PATH');
  const links = await planLinks(linkRequestsFor(call, requests), { containerId, pod, args, cniPath }, config);
  const primary = { name: config.name, ifname, result: prevResult };
  const timeoutSeconds = config.delegateTimeoutSeconds;
  return guardingWhereabouts(call, links, (askAgent) =>
    withContainer(call, containerId, (container) =>
      attachPod(container, { netnsPath, pod, primary, links, cniPath, timeoutSeconds, askAgent }),
    ),
  );
}

/** Multus has made the links. Gives `undefined` for a pod that has none. */
async function observe(call: AddCall): Promise<JsonObject | undefined> {
  const { config, containerId, ifname, netnsPath, pod, prevResult, agent } = call;
  const links = await linksMadeByMultus(call);
  if (links?.length === 0) return undefined;
  const draft = { origin: 'observed', ifname, configName: config.name, pod, links } as const;
  const askAgent = (): boolean => agent.program(containerId);
  return withContainer(call, containerId, (container) =>
    setUp(container, { netnsPath, draft, askAgent }, () => Promise.resolve(prevResult)),
  );
}
