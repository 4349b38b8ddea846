import type { NetworkRequest } from '../model/npwg/networks-annotation';
import type { JsonObject } from '../model/typed-json';
import { setUp } from '../sandbox/set-up';
import { attachPod } from '../sandbox/attach-pod';
import type { CniArgs } from '../attach/cni-args';
import { withContainer } from '../sandbox/container-lock';
import { planLinks } from '../attach/plan-links';
import type { PodReference } from '../model/sandbox-record';
import { tellingAgent, tellingAgentOfRefusal } from './notify-agent';
import type { Call } from './call';
import { required, type ContainerInterface } from './environment';
import { linksMadeByMultus } from './multus-links';
import { podOf, requestsToAttach, linkRequestsFor } from './requests';
import { guardingWhereabouts } from './whereabouts';

interface Sandbox extends ContainerInterface {
  readonly netnsPath: string;
  readonly args: CniArgs;
}

/** ADD for a pod that has, or may have, secondary networks. */
export async function addNetworks(call: Call, sandbox: Sandbox, prevResult: JsonObject): Promise<JsonObject> {
  const pod = podOf(sandbox.args);
  if (call.config.attach) {
    const requests = tellingAgentOfRefusal(call, sandbox.containerId, () =>
      requestsToAttach(call, pod, sandbox.ifname),
    );
    if (requests.length === 0) return prevResult;
    return tellingAgent(call, 'ADD', sandbox.containerId, () =>
      attach(call, sandbox, pod, requests, prevResult),
    );
  }
  const links = await linksMadeByMultus(call, { ...sandbox, pod, prevResult });
  if (links?.length === 0) return prevResult;
  const { containerId, ifname, netnsPath } = sandbox;
  const draft = { origin: 'observed', ifname, configName: call.config.name, pod, links } as const;
  return tellingAgent(call, 'ADD', containerId, () =>
    withContainer(call, containerId, (held) =>
      setUp(held, netnsPath, draft, () => Promise.resolve(prevResult)),
    ),
  );
}

async function attach(
  call: Call,
  { containerId, ifname, netnsPath, args }: Sandbox,
  pod: PodReference | undefined,
  requests: readonly NetworkRequest[],
  result: JsonObject,
): Promise<JsonObject> {
  const { config } = call;
  const cniPath = required(call.env, 'CNI_PATH');
  const links = await planLinks(linkRequestsFor(call, requests), { containerId, pod, args, cniPath }, config);
  const primary = { name: config.name, ifname, result };
  const timeoutSeconds = config.delegateTimeoutSeconds;
  return guardingWhereabouts(call, { containerId, ifname, netnsPath, pod, links }, () =>
    withContainer(call, containerId, (container) =>
      attachPod(container, { netnsPath, pod, primary, links, cniPath, timeoutSeconds }),
    ),
  );
}
