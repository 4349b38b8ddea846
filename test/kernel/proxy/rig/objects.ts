import type { Family } from '../../../../src/model/net/address';
import { Label } from '../../../../src/model/api/names';
import type { Json } from '../../../lab/api';
import { addressIn, TARGET_PORT } from './network';

/** Whatever turns Services and EndpointSlices into rules. Each call returns once the rules are in force. */
export interface Proxy {
  publish(...objects: Json[]): Promise<void>;
  withdraw(...objects: Json[]): Promise<void>;
}

/** The node that clients are on. */
export const NODE = { name: 'here', zone: 'zone-a' };

const PORTS = [
  { name: 'tcp', protocol: 'TCP', port: 80 },
  { name: 'udp', protocol: 'UDP', port: 80 },
  { name: 'sctp', protocol: 'SCTP', port: 80 },
];

let serial = 256;

/** Makes the objects of one Service without a selector. By default port 80 of each protocol leads to 8080. */
export class TestService {
  readonly name = `s${++serial}`;
  readonly address: string;
  readonly port = 80;

  constructor(
    readonly family: Family,
    readonly metadata: Json = {},
  ) {
    this.address = addressIn(96, family, serial);
  }

  service(spec: Json = {}) {
    return {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace: 'default', name: this.name, ...this.metadata },
      spec: {
        ipFamilies: [this.family],
        clusterIP: this.address,
        clusterIPs: [this.address],
        ports: PORTS,
        ...spec,
      },
    };
  }

  /** An endpoint is an address, or an address with further fields. */
  slice(endpoints: Json[], { suffix = 'a', target = TARGET_PORT, ...fields }: Json = {}) {
    return {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: {
        namespace: this.metadata.namespace ?? 'default',
        name: `${this.name}-${suffix}`,
        labels: { [Label.ServiceName]: this.name },
      },
      addressType: this.family,
      ports: PORTS.map((port) => ({ ...port, port: target })),
      endpoints: endpoints
        .map((endpoint) => (typeof endpoint === 'string' ? { address: endpoint } : endpoint))
        .map(({ address, ...more }) => ({ addresses: [address], ...more })),
      ...fields,
    };
  }

  /** The Service and one slice. */
  objects(endpoints: Json[], spec: Json = {}) {
    return [this.service(spec), this.slice(endpoints)];
  }
}
