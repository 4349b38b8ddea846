import { formatAddress, parsePrefix } from '../model/net/address';
import type { NetworkRequest } from '../model/npwg/networks-annotation';
import type { JsonObject } from '../model/typed-json';
import type { Delegation } from '../state/record-format';
import { addChain, type PodCall } from './chain';
import { CniCode, CniError, step } from './cni-error';
import { reportedLink, type ReportedLink } from './cni-result';
import { refusalIn } from './delegate';
import type { PlannedLink } from './plan-links';
import { copyDeviceInfo, readDeviceInfo } from './device-info';

export interface AttachedLink {
  readonly request: NetworkRequest;
  readonly delegation: Delegation;
  readonly reported: ReportedLink;
  readonly deviceInfo?: JsonObject;
}

/** Makes one interface. `recordForDel` is told, also before a failure is thrown, which plugins now need a DEL. */
export async function attachLink(
  { request, delegation: planned, deviceInfoSource, hint }: PlannedLink,
  call: PodCall,
  recordForDel: (delegation: Delegation) => void,
): Promise<AttachedLink> {
  const action = `attach ${planned.attachment} as ${planned.ifname}${hint ? ` (${hint})` : ''}`;
  const infoFile = planned.deviceInfoFile;
  if (deviceInfoSource && infoFile) {
    step(CniCode.IoFailure, action, () => copyDeviceInfo(deviceInfoSource, infoFile));
  }
  const outcome = await addChain(planned, call);
  if ('error' in outcome) {
    recordForDel(outcome.remains);
    const isTransient = refusalIn(outcome.error)?.code === CniCode.TryAgainLater;
    throw new CniError(isTransient ? CniCode.TryAgainLater : CniCode.DelegateFailed, action, {
      cause: outcome.error,
    });
  }
  const delegation = { ...planned, result: outcome.result };
  recordForDel(delegation);
  return step(CniCode.DelegateFailed, action, () => {
    const reported = reportedLink(outcome.result, planned.ifname);
    refuseIgnoredRequest(request, reported);
    return { request, delegation, reported, deviceInfo: infoFile ? readDeviceInfo(infoFile) : undefined };
  });
}

/** Plugins ignore what they don't know. One that reports no address or MAC at all isn't contradicted. */
function refuseIgnoredRequest({ ips = [], mac }: NetworkRequest, reported: ReportedLink): void {
  const cure = (capability: string): string => `a plugin of the attachment must support "${capability}"`;
  const missing = ips.find((ip) => !reported.addresses.some((got) => got === parsePrefix(ip)?.address));
  if (missing !== undefined && reported.addresses.length > 0) {
    const got = reported.addresses.map(formatAddress).join(', ');
    throw new Error(`the pod asked for ${missing} and got ${got}: ${cure('ips')}`);
  }
  if (mac !== undefined && reported.mac !== undefined && reported.mac !== mac) {
    throw new Error(`the pod asked for ${mac} and got ${reported.mac}: ${cure('mac')}`);
  }
}
