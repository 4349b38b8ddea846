import { type Address, type Family, familyOf, formatAddress } from '../../model/net/address';
import { addressAt } from '../../model/net/address-range';
import { type Endpoint, type Port, unpackEndpoints } from '../services/service';
import { hashedName, IptablesChain } from './chain';
import { chainNames, host } from './static-rules';

const PROTOCOL_NAME = { TCP: 'tcp', UDP: 'udp', SCTP: 'sctp' } as const;
const WHOLE_MASK = { IPv4: '255.255.255.255', IPv6: 'ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff' } as const;
/** The kernel keeps a probability as a fraction of this. */
const CERTAINTY = 0x80000000;

export function portMatch(address: Address, { protocol, port }: Pick<Port, 'protocol' | 'port'>): string {
  const name = PROTOCOL_NAME[protocol];
  return `-d ${host(address)} -p ${name} -m ${name} --dport ${port}`;
}

/** Picks one of the port's backends, of which there is at least one. */
export function portChain(slot: number, address: Address, port: Port): IptablesChain {
  const name = hashedName('SVC', `${slot} ${address} ${port.protocol} ${port.port}`);
  const backends = unpackEndpoints(port.backends, familyOf(address));
  const seconds = port.affinitySeconds;
  const rule = (backend: Endpoint, matches: readonly string[]): string =>
    [`-p ${PROTOCOL_NAME[port.protocol]}`, ...matches, `-j DNAT --to-destination ${target(backend)}`].join(
      ' ',
    );
  // The kernel keeps a list of clients for as long as some rule names it, so it outlives the chain and its slot.
  const list = seconds ? hashedName('SEEN', `${address} ${port.protocol} ${port.port}`) : '';
  const recent = (backend: Endpoint, action: string): string =>
    `-m recent ${action} --name ${list}-${backend.address}-${backend.port} --mask ${WHOLE_MASK[familyOf(address)]} --rsource`;

  return new IptablesChain('nat', name, [
    `-j ${chainNames(slot).mark}`,
    ...(seconds ? backends.map((to) => rule(to, [recent(to, `--update --seconds ${seconds} --reap`)])) : []),
    ...(port.hashesClient
      ? byClientAddress(backends, familyOf(address)).map(
          ([source, to]) => source + rule(to, [recent(to, '--set')]),
        )
      : backends.map((to, index) =>
          rule(to, [...oneIn(backends.length - index), ...(seconds ? [recent(to, '--set')] : [])]),
        )),
  ]);
}

/** By the last bits of the address, which takes no module. With four values for each backend or more, none gets a quarter too many. */
function byClientAddress(
  backends: readonly Endpoint[],
  family: Family,
): [source: string, backend: Endpoint][] {
  const exact = 2 ** Math.ceil(Math.log2(backends.length));
  const count = exact === backends.length ? exact : exact * 4;
  const bits = (value: number): string => formatAddress(addressAt(family, BigInt(value)));
  return Array.from({ length: count }, (_, value) => value).flatMap((value) => {
    const backend = backends[value % backends.length];
    return backend ? [[count > 1 ? `-s ${bits(value)}/${bits(count - 1)} ` : '', backend]] : [];
  });
}

function target({ address, port }: Endpoint): string {
  return familyOf(address) === 'IPv4'
    ? `${formatAddress(address)}:${port}`
    : `[${formatAddress(address)}]:${port}`;
}

function oneIn(count: number): string[] {
  const probability = Math.round(CERTAINTY / count) / CERTAINTY;
  return count === 1 ? [] : [`-m statistic --mode random --probability ${probability.toFixed(11)}`];
}
