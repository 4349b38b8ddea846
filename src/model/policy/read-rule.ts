import { formatPrefix, networkOf, parsePrefix, type Prefix, prefixContains } from '../net/address';
import { quote } from '../problem';
import { choiceAt, InvalidField, listAt, objectAt } from './fields';
import type { PeerSelector } from './peer-selector';
import type { Direction, IpBlock, PolicyPort, PolicyRule } from './policy';
import { across, peerSelectorOf, readSelector } from './read-selector';

const PEER_LISTS = { ingress: 'from', egress: 'to' } as const;
const MAX_PORT = 65_535;
const PORT_NAME = /^(?=.*[a-z])(?!.*--)[a-z0-9](?:[-a-z0-9]{0,13}[a-z0-9])?$/;

export interface RulePlace {
  readonly namespace: string;
  readonly attachments: readonly string[];
  readonly direction: Direction;
  readonly index: number;
}

/** Throws `InvalidField` for whatever Kubernetes refuses in a NetworkPolicy. */
export function readRule(
  value: unknown,
  path: string,
  { direction, namespace, attachments, index }: RulePlace,
): PolicyRule {
  const list = PEER_LISTS[direction];
  const fields = objectAt(value, path, [list, 'ports']);
  const peers = listAt(fields[list], `${path}.${list}`, (peer, at) => readPeer(peer, at, namespace));
  const ports = listAt(fields.ports, `${path}.ports`, readPort);
  const selectors = peers.filter((peer) => 'id' in peer).map((peer) => across(attachments, peer));
  const blocks = peers.filter((peer) => 'cidr' in peer);
  return {
    index,
    ...(peers.length > 0 && { peers: { selectors, blocks } }),
    ...(ports.length > 0 && { ports }),
  };
}

function readPeer(value: unknown, path: string, namespace: string): PeerSelector | IpBlock {
  const { podSelector, namespaceSelector, ipBlock } = objectAt(value, path, [
    'podSelector',
    'namespaceSelector',
    'ipBlock',
  ]);
  const hasSelector = podSelector !== undefined || namespaceSelector !== undefined;
  if (hasSelector === (ipBlock !== undefined))
    throw new InvalidField(path, 'must have either ipBlock, or podSelector, namespaceSelector or both');
  if (!hasSelector) return readBlock(ipBlock, `${path}.ipBlock`);
  return peerSelectorOf(
    namespaceSelector === undefined
      ? namespace
      : readSelector(namespaceSelector, `${path}.namespaceSelector`),
    readSelector(podSelector ?? {}, `${path}.podSelector`),
  );
}

function readBlock(value: unknown, path: string): IpBlock {
  const fields = objectAt(value, path, ['cidr', 'except']);
  const cidr = prefixAt(fields.cidr, `${path}.cidr`);
  const except = listAt(fields.except, `${path}.except`, (item, at) => {
    const prefix = prefixAt(item, at);
    if (prefix.length >= cidr.length && prefixContains(cidr, prefix.address)) return prefix;
    throw new InvalidField(at, `is ${formatPrefix(prefix)}, which is not inside ${formatPrefix(cidr)}`);
  });
  return { cidr, except };
}

function prefixAt(value: unknown, path: string): Prefix {
  const prefix = typeof value === 'string' ? parsePrefix(value.trim()) : undefined;
  if (prefix) return networkOf(prefix);
  throw new InvalidField(path, `is ${quote(value)}, and must be a CIDR such as 192.0.2.0/24`);
}

function readPort(value: unknown, path: string): PolicyPort {
  const { port, endPort, ...fields } = objectAt(value, path, ['protocol', 'port', 'endPort']);
  const protocol = choiceAt(fields.protocol ?? 'TCP', `${path}.protocol`, ['TCP', 'UDP', 'SCTP']);
  const name = typeof port === 'string' && PORT_NAME.test(port.trim()) ? port.trim() : undefined;
  if (port === undefined || name !== undefined) {
    if (endPort !== undefined) throw new InvalidField(`${path}.endPort`, 'needs a port that is a number');
    return name === undefined ? { protocol, first: 0, last: MAX_PORT } : { protocol, name };
  }
  const first = numberAt(port, `${path}.port`, 1, ", or a container port's name");
  return { protocol, first, last: numberAt(endPort ?? first, `${path}.endPort`, first) };
}

function numberAt(value: unknown, path: string, least: number, alternative = ''): number {
  const number = typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
  if (typeof number === 'number' && Number.isInteger(number) && number >= least && number <= MAX_PORT)
    return number;
  throw new InvalidField(path, `is ${quote(value)}, and must be from ${least} to ${MAX_PORT}${alternative}`);
}
