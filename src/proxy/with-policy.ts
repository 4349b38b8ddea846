import type { Netns } from '../linux/netns';
import type { Dataplane } from './dataplane';
import { EMPTY_DIGEST } from './digest';
import { hasNftables } from './nftables/netlink/listing';
import { applyPolicy } from './nftables/policy/apply';
import { policyDigestOf, readPolicyDigest } from './nftables/policy/digest';
import type { SectionName } from './section';

/** The same data plane, but for the `policy` section, which is nftables' whichever carries the Services. */
export function withPolicy(dataplane: Dataplane): Dataplane {
  const readPolicy = (netns: Netns): number => (hasNftables(netns) ? readPolicyDigest(netns) : EMPTY_DIGEST);
  return {
    ...dataplane,
    async apply(netns, before, wanted) {
      if (wanted.name !== 'policy') return dataplane.apply(netns, before, wanted);
      return (wanted.policy ?? hasNftables(netns)) ? applyPolicy(netns, before?.policy, wanted.policy) : 0;
    },
    digestOf: (section) =>
      section.name === 'policy' ? policyDigestOf(section.policy) : dataplane.digestOf(section),
    async readDigests(netns, names, options) {
      const own: SectionName[] = names.filter((name) => name !== 'policy');
      const digests = await dataplane.readDigests(netns, own, options);
      return names.map((name) => digests[own.indexOf(name)] ?? readPolicy(netns));
    },
  };
}
