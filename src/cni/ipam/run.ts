/** The verbs of Byway as an IPAM plugin. An interface plugin such as macvlan calls it, with its own config. */
import { AgentClient } from '../../agent/socket/client';
import { CniCode, CniError, step } from '../../attach/cni-error';
import { offerAddonDirectory } from '../../linux/addon';
import { isContainerId } from '../../model/container-id';
import { describeError } from '../../model/errors';
import { isDnsLabel } from '../../model/net/dns-name';
import { DELEGATE_VERSIONS, OLDEST_VERSION, type Verb } from '../../model/npwg/cni-versions';
import { quote } from '../../model/problem';
import { type JsonObject, stringField } from '../../model/typed-json';
import { addressKeyOf, readAddressRecord, writeAddressRecord } from '../../state/address-records';
import { StateLayout } from '../../state/layout';
import { argsOf, containerInterfaceOf, type Environment } from '../environment';
import { podOf } from '../requests';
import { addAddresses } from './add';
import { type IpamCall, withAddressLock } from './call';

export interface IpamInput {
  readonly env: Environment;
  /** The calling plugin's whole config, and its `ipam` section. */
  readonly raw: JsonObject;
  readonly ipam: JsonObject;
  readonly stateDir: string;
  readonly warn: (message: string) => void;
}

export async function runIpam(verb: Verb, input: IpamInput): Promise<JsonObject | undefined> {
  // The agent collects addresses, by more than a runtime's list can tell.
  if (verb === 'GC' || verb === 'STATUS') return undefined;
  offerAddonDirectory(input.stateDir);
  if (verb === 'ADD') return addAddresses(callOf(input), versionOf(input.raw));
  if (verb === 'CHECK') check(callOf(input));
  else await del(input).catch((error: unknown) => input.warn(`left to the agent: ${describeError(error)}`));
  return undefined;
}

function callOf({ env, raw, ipam, stateDir }: IpamInput): IpamCall {
  const { containerId, ifname } = containerInterfaceOf(env);
  const args = argsOf(env);
  const pod = podOf(args);
  // A pod's name alone could be that of an earlier pod, whose sandbox may still run.
  const uid = pod?.uid ?? containerId;
  if (!isContainerId(uid) || (pod && !isDnsLabel(pod.namespace))) {
    const message = `CNI_ARGS names no valid pod: UID ${quote(uid)} in namespace ${quote(pod?.namespace)}`;
    throw new CniError(CniCode.InvalidEnvironment, message);
  }
  const key = addressKeyOf(pod?.namespace, uid, ifname);
  return { env, raw, ipam, layout: new StateLayout(stateDir), containerId, ifname, args, pod, uid, key };
}

/** Attachments may be older than the versions that Byway speaks to a runtime. */
function versionOf(raw: JsonObject): string {
  const given = step(CniCode.DecodingFailure, 'decode the config', () => stringField(raw, 'cniVersion'));
  if (!given) return OLDEST_VERSION;
  if (DELEGATE_VERSIONS.includes(given)) return given;
  const message = `cniVersion is ${quote(given)}, and Byway's IPAM speaks ${DELEGATE_VERSIONS.join(', ')}`;
  throw new CniError(CniCode.IncompatibleVersion, message);
}

function check({ layout, key, containerId, ifname, ipam }: IpamCall): void {
  const record = step(CniCode.IoFailure, 'read the addresses', () => readAddressRecord(layout, key));
  const { sandbox } = record ?? {};
  if (record ? !sandbox || (sandbox.containerId === containerId && !sandbox.deleted) : !hasRange(ipam))
    return;
  throw new CniError(
    CniCode.UnknownContainer,
    `${ifname} in container ${containerId} has no recorded address`,
  );
}

function hasRange(ipam: JsonObject): boolean {
  return Object.keys(ipam).some((key) => /^(range|ipRanges)$/i.test(key));
}

/** Frees nothing: the pod may get another sandbox. The agent frees the addresses once it knows that it won't. */
async function del(input: IpamInput): Promise<void> {
  const call = callOf(input);
  const { layout, key, containerId } = call;
  if (readAddressRecord(layout, key)?.sandbox?.containerId !== containerId) return;
  await withAddressLock(call, () => {
    const record = readAddressRecord(layout, key);
    if (record?.sandbox?.containerId === containerId && !record.sandbox.deleted)
      writeAddressRecord(layout, key, { ...record, sandbox: { ...record.sandbox, deleted: true } });
  });
  new AgentClient(layout).release(key);
}
