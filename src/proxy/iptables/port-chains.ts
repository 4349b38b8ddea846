import { type Address, familyOf, formatAddress } from '../../model/net/address';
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
    ...backends.map((to, index) =>
      rule(to, [...oneIn(backends.length - index), ...(seconds ? [recent(to, '--set')] : [])]),
    ),
  ]);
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
