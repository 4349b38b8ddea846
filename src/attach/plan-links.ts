/** Turns what a pod asks for into calls of delegates. Nothing is changed yet, so a refusal leaves nothing. */
import type { PluginChain } from '../model/npwg/attachment-config';
import { splitAttachmentName } from '../model/npwg/attachment-name';
import type { NetworkRequest } from '../model/npwg/networks-annotation';
import type { PodReference } from '../model/sandbox-record';
import { withFields } from '../model/typed-json';
import type { ContainerId } from '../model/container-id';
import type { Delegation } from '../state/record-format';
import type { AttachmentSnapshot } from '../state/snapshot-format';
import { type CniArgs, formatCniArgs } from './cni-args';
import { CniCode, CniError, step } from './cni-error';
import { findPlugin } from './delegate';
import { declares } from './delegate-input';
import { attachmentInfoFile, devicePluginInfoFile } from './device-info';
import { allocateDevices } from './devices';
import { loadAttachmentConfig } from './load-config';

/** Where attaching finds things on the node. */
export interface AttachSettings {
  readonly confDir: string;
  readonly podResourcesSocket: string;
  readonly deviceInfoDir: string;
}

export interface LinkRequest extends AttachmentSnapshot {
  readonly request: NetworkRequest;
}

export interface RuntimeArgs {
  readonly containerId: ContainerId;
  readonly pod: PodReference | undefined;
  readonly args: CniArgs;
  readonly cniPath: string;
}

export interface PlannedLink {
  readonly request: NetworkRequest;
  readonly delegation: Delegation;
  /** The device plugin's file, which delegates get a copy of. */
  readonly deviceInfoSource?: string;
  /** A likely cause, should a delegate fail. */
  readonly hint?: string;
}

export async function planLinks(
  links: readonly LinkRequest[],
  runtime: RuntimeArgs,
  settings: AttachSettings,
): Promise<PlannedLink[]> {
  const chained = links.map((link) => ({ ...link, chain: chainOf(link, runtime.cniPath, settings.confDir) }));
  const devices = runtime.pod ? await allocateDevices(links, runtime.pod, settings.podResourcesSocket) : [];
  return chained.map(({ request, resourceName, chain }, index) => {
    const allocatedDevice = devices[index];
    const infoFile = attachmentInfoFile(settings.deviceInfoDir, runtime.containerId, request.interface);
    const hasInfo = allocatedDevice !== undefined || declaredIn(chain, 'CNIDeviceInfoFile');
    const deviceInfoFile = hasInfo ? infoFile : undefined;
    const { ips, mac, portMappings, bandwidth, infinibandGUID } = request;
    const deviceID = allocatedDevice ?? request.deviceID;
    const offered = { ips, mac, portMappings, bandwidth, infinibandGUID, deviceID };
    const delegation: Delegation = {
      attachment: request.attachment,
      ifname: request.interface,
      chain,
      args: delegateArgs(runtime.args, request, chain),
      capabilityArgs: withFields({}, { ...offered, CNIDeviceInfoFile: deviceInfoFile }),
      cniArgs: request.cniArgs,
      allocatedDevice,
      deviceInfoFile,
    };
    if (!resourceName) return { request, delegation };
    if (allocatedDevice === undefined)
      return { request, delegation, hint: `the pod has no device of ${resourceName}` };
    const deviceInfoSource = devicePluginInfoFile(settings.deviceInfoDir, resourceName, allocatedDevice);
    return { request, delegation, deviceInfoSource };
  });
}

function chainOf(
  { request: { attachment }, config }: LinkRequest,
  cniPath: string,
  confDir: string,
): PluginChain {
  const chain = step(CniCode.InvalidAttachment, `read attachment ${attachment}`, () =>
    loadAttachmentConfig(config, splitAttachmentName(attachment).name, confDir),
  );
  try {
    for (const plugin of chain.plugins) findPlugin(String(plugin.type), cniPath);
  } catch (cause) {
    throw new CniError(CniCode.DelegateFailed, `attach ${attachment}`, { cause });
  }
  return chain;
}

function declaredIn(chain: PluginChain, capability: string): boolean {
  return chain.plugins.some((plugin) => declares(plugin, capability));
}

function delegateArgs(runtimeArgs: CniArgs, { ips, mac }: NetworkRequest, chain: PluginChain): string {
  // Go's plugins otherwise refuse the Kubernetes keys.
  const args = new Map(runtimeArgs).set('IgnoreUnknown', 'true');
  // The runtime's own were meant for the primary interface.
  for (const key of ['IP', 'MAC', 'GATEWAY']) args.delete(key);
  // host-local fails on a list here, so a list goes by the capability alone where there is one.
  if (ips !== undefined && (ips.length === 1 || !declaredIn(chain, 'ips'))) args.set('IP', ips.join(','));
  if (mac !== undefined) args.set('MAC', mac);
  return formatCniArgs(args);
}
