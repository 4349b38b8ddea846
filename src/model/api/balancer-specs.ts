/** What administrators and tenants write. Fields that the API server gives a default are never absent. */

import type { Family } from '../net/address';
import type { Bandwidth } from './bandwidth';
import type { BgpSpec } from './bgp';
import type { Labels, LabelSelector } from '../selector';

export interface PoolSpec {
  readonly network: string;
  readonly cidrs: readonly string[];
  readonly allocation: 'Auto' | 'Manual' | 'Drain';
  readonly namespaceSelector?: LabelSelector;
}

type Quantities = Readonly<Record<string, string | number>>;

export interface GatewaySpec {
  readonly replicas: number;
  readonly nodeSelector?: Labels;
  readonly tolerations?: readonly { readonly key?: string }[];
  readonly resources?: { readonly requests?: Quantities; readonly limits?: Quantities };
  /** Each `address/length`. */
  readonly addresses?: readonly string[];
  /** An address, or one of each family with a comma between. */
  readonly router?: string;
}

export interface ClassSpec {
  readonly network: string;
  readonly bandwidth: Bandwidth;
  readonly maxLoadBalancers: number;
  readonly reclaimPolicy: 'Delete' | 'Retain';
  readonly idleSeconds: number;
  readonly gateway: GatewaySpec;
  readonly bgp?: BgpSpec;
}

export interface BalancerSpec {
  readonly className: string;
  readonly bandwidth?: Bandwidth;
}

export interface ClaimSpec {
  readonly className: string;
  readonly bandwidth?: Bandwidth;
  readonly loadBalancerName?: string;
  readonly selector?: LabelSelector;
  readonly ipFamilies?: readonly Family[];
  readonly addresses?: readonly string[];
}

export interface ClaimStatus {
  readonly phase?: 'Pending' | 'Bound';
  readonly loadBalancerName?: string;
  readonly addresses?: readonly string[];
}
