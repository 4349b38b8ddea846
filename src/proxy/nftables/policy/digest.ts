import type { Netns } from '../../../linux/netns';
import { addDigests, type Digest, digestOfAll, EMPTY_DIGEST, subtractDigests } from '../../digest';
import type { PolicyPlan, PolicyRules } from '../../policy/plan';
import { elementText } from '../digest-text';
import { staticDigestOf } from '../expected-digest';
import { readTableDigest } from '../kernel-digest';
import { setChanges } from './peer-elements';
import { BRIDGE_TABLE, dropChains, POLICY_TABLE, policyTablesOf } from './tables';

/** The last that was asked for, from which the next follows by its difference. */
const latest = new WeakMap<PolicyRules, { readonly peers: PolicyPlan['peers']; readonly digest: Digest }>();

/** What `readPolicyDigest` gives once the plan is applied. */
export function policyDigestOf(plan: PolicyPlan | undefined): Digest {
  if (!plan) return EMPTY_DIGEST;
  const last = latest.get(plan.rules);
  if (last?.peers === plan.peers) return last.digest;
  let digest = last?.digest ?? rulesDigest(plan.rules);
  for (const { set, added, removed } of setChanges(last?.peers, plan)) {
    const digestOfKeys = (keys: readonly string[]): Digest =>
      digestOfAll(keys.map((key) => elementText(set.name, key)));
    digest = subtractDigests(addDigests(digest, digestOfKeys(added)), digestOfKeys(removed));
  }
  latest.set(plan.rules, { peers: plan.peers, digest });
  return digest;
}

function rulesDigest(rules: PolicyRules): Digest {
  const { inet, bridge } = policyTablesOf(rules);
  return [inet, bridge, { chains: dropChains(), sets: [] }].map(staticDigestOf).reduce(addDigests);
}

export function readPolicyDigest(netns: Netns): Digest {
  return addDigests(readTableDigest(netns, POLICY_TABLE), readTableDigest(netns, BRIDGE_TABLE));
}
