import type { DestinationPort } from '../../../diagnosis/connection';
import { isProtocol } from '../../../model/net/protocol';
import type { PodFacts } from '../../cluster/pods';

/** Reads `8080/TCP`. */
export function destinationPorts(texts: Iterable<string>): DestinationPort[] {
  return [...new Set(texts)].flatMap((text) => {
    const [port, protocol] = text.split('/');
    return isProtocol(protocol) ? { protocol, port: Number(port) } : [];
  });
}

/** Without `asked`, those that the pod declares. A bare number is TCP, unless the pod declares it otherwise. */
export function portsOfPod(pod: PodFacts | undefined, asked: string | undefined): DestinationPort[] {
  const declared = destinationPorts(pod?.declaredPorts ?? []);
  if (asked === undefined) return declared;
  const [port = '', protocol] = asked.toUpperCase().split('/');
  const known = /^\d+$/.test(port)
    ? declared.filter((each) => each.port === Number(port))
    : (pod?.running?.namedPorts ?? []).filter(({ name }) => name === port.toLowerCase());
  const found = known
    .filter((each) => each.protocol === (protocol ?? each.protocol))
    .map((each) => ({ protocol: each.protocol, port: each.port }));
  return found.length > 0 || !/^\d+$/.test(port) ? found : destinationPorts([`${port}/${protocol ?? 'TCP'}`]);
}
