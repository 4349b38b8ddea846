import type { Labels } from '../selector';

/** The parts of a Service object that say what its owner wants of Byway. */
export interface ServiceFields {
  readonly metadata: { readonly namespace: string; readonly labels?: Labels; readonly annotations?: Labels };
  readonly spec?: {
    readonly type?: string;
    readonly clusterIP?: string;
    readonly selector?: Labels;
    readonly externalIPs?: readonly string[];
    readonly ipFamilyPolicy?: string;
    readonly loadBalancerClass?: string;
    readonly loadBalancerIP?: string;
    readonly loadBalancerSourceRanges?: readonly string[];
  };
}
