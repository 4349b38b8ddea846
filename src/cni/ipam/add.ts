import { isDeepStrictEqual } from 'node:util';
import { AgentClient } from '../../agent/socket/client';
import { CniCode, CniError, step } from '../../attach/cni-error';
import { Netns } from '../../linux/netns';
import { type Address, familyOf } from '../../model/net/address';
import { PRIMARY } from '../../model/net/interface-name';
import { isAtLeast } from '../../model/npwg/cni-versions';
import {
  describeRange,
  type IpamConfig,
  isInRange,
  parseIpamConfig,
  type PodRange,
} from '../../model/npwg/ipam-config';
import { quote } from '../../model/problem';
import type { JsonObject } from '../../model/typed-json';
import { mountViewOf } from '../../sandbox/netns-presence';
import {
  type AddressRecord,
  type AddressSandbox,
  readAddressRecord,
  writeAddressRecord,
} from '../../state/address-records';
import { required } from '../environment';
import { type IpamCall, withAddressLock } from './call';
import { refuseNodeDefaults } from './node-defaults';
import { requestedAddresses } from './requested';
import { ipamResult } from './result';

type Requested = readonly (Address | undefined)[];
type RangeAddress = PodRange & { readonly address: Address };

interface Given {
  readonly allocations: RangeAddress[];
  readonly shared?: true;
}

export async function addAddresses(call: IpamCall, cniVersion: string): Promise<JsonObject> {
  const config = step(CniCode.InvalidConfig, "read the config of Byway's IPAM", () => {
    refuseNodeDefaults(call.ipam);
    return parseIpamConfig(call.ipam);
  });
  refuseTooMany(config, cniVersion);
  const requested = step(CniCode.AddressUnavailable, 'give the address that the pod asks for', () =>
    requestedAddresses(call.raw, call.args, config.ranges),
  );
  const allocations =
    config.ranges.length === 0
      ? []
      : await withAddressLock(call, () => allocate(call, config.ranges, requested));
  const given = allocations.map(({ address, subnet, gateway }) => ({
    prefix: { ...subnet, address },
    gateway,
  }));
  return ipamResult(cniVersion, [...given, ...config.addresses], config);
}

function refuseTooMany({ ranges, addresses }: IpamConfig, cniVersion: string): void {
  const families = [...ranges.map(({ subnet }) => subnet), ...addresses.map(({ prefix }) => prefix)].map(
    ({ address }) => familyOf(address),
  );
  if (isAtLeast(cniVersion, '0.3.0') || new Set(families).size === families.length) return;
  const message = `cniVersion ${cniVersion} carries one address of each family, and "ipam" gives more. Set "cniVersion" to "0.3.1" or later`;
  throw new CniError(CniCode.IncompatibleVersion, message);
}

async function allocate(
  call: IpamCall,
  ranges: readonly PodRange[],
  requested: Requested,
): Promise<RangeAddress[]> {
  const { layout, key, pod, uid, ifname } = call;
  const sandbox = await sandboxOf(call);
  const earlier = step(CniCode.IoFailure, 'read the addresses', () => readAddressRecord(layout, key));
  const { allocations, shared } = recorded(earlier, ranges, requested) ?? askAgent(call, ranges, requested);
  if (earlier?.sandbox && !isDeepStrictEqual(earlier.sandbox.netns, sandbox.netns))
    await (await import('../../sandbox/address-on-link')).removeAddressesFromLink(earlier);
  const addresses = allocations.map(({ networkName, address, subnet }) => ({
    networkName,
    address,
    prefixLength: subnet.length,
  }));
  const record = { pod, uid, ifname, addresses, shared, sandbox };
  step(CniCode.IoFailure, 'record the addresses', () => writeAddressRecord(layout, key, record));
  // On the pod network the launcher's own kernel may use the address, for a guest behind NAT.
  if (shared && ifname !== PRIMARY) await (await import('../../sandbox/address-on-link')).silenceLink(record);
  return allocations;
}

async function sandboxOf({ env, containerId }: IpamCall): Promise<AddressSandbox> {
  const path = required(env, 'CNI_NETNS');
  const netns = Netns.open(path);
  if (netns === undefined)
    throw new CniError(CniCode.InvalidEnvironment, `CNI_NETNS ${quote(path)} is not a network namespace`);
  try {
    return { containerId, netns: { path, ...netns.identity() }, vantage: mountViewOf(path) };
  } finally {
    await netns.close();
  }
}

/** What an earlier sandbox of the pod had, if that is an address of each range. It needs no agent. */
function recorded(
  record: AddressRecord | undefined,
  ranges: readonly PodRange[],
  requested: Requested,
): Given | undefined {
  const unused = new Set(record?.addresses);
  const found = ranges.flatMap((range, index) => {
    const match = [...unused].find(
      (each) => isInRange(range, each) && each.address === (requested[index] ?? each.address),
    );
    return match && unused.delete(match) ? { ...range, address: match.address } : [];
  });
  return found.length === ranges.length ? { allocations: found, shared: record?.shared } : undefined;
}

function askAgent(call: IpamCall, ranges: readonly PodRange[], requested: Requested): Given {
  const { layout, pod, uid, ifname, ipam } = call;
  const reply = new AgentClient(layout).allocate({
    pod,
    uid,
    ifname,
    ipam,
    requested: requested.map((each) => each ?? null),
  });
  if (reply === undefined) {
    throw new CniError(
      CniCode.TryAgainLater,
      `no address of ${ranges.map(describeRange).join(' and ')} can be given now, as Byway's agent is not answering at ${layout.agentSocket}. ` +
        'The pod starts once the agent runs and reaches the API server',
    );
  }
  if ('refusal' in reply)
    throw new CniError(reply.transient ? CniCode.TryAgainLater : CniCode.AddressUnavailable, reply.refusal);
  const allocations = ranges.map((range, index) => {
    const address = reply.addresses[index];
    if (address) return { ...range, address };
    throw new Error(`the agent gave no address of ${describeRange(range)}`);
  });
  return { allocations, shared: reply.shared };
}
