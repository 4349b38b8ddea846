import { type Attributes, readMessages } from '../../linux/netlink/reader';
import { netfilterAttributes } from '../../linux/nfnetlink';
import { addDigests, type Digest, digestOf, digestOfAll, EMPTY_DIGEST, subtractDigests } from '../digest';
import { ListMemo } from '../list-memo';
import { Memo } from '../memo';
import type { NetworkPlan, Section } from '../section';
import type { ServiceAddress } from '../services/service';
import { chainText, dataText, describeRule, elementText, INTERVAL_END, ruleTexts } from './digest-text';
import { NFT_MSG } from './netlink/constants';
import { TableWriter } from './netlink/messages';
import type { FilledSet, NftChain } from './netlink/objects';
import { elementsOf } from './service-elements';
import { serviceObjects } from './service-objects';
import { type PlanKey, setName } from './set-keys';
import { type StaticRules, staticRules } from './static-rules';

const staticDigests = new Memo<StaticRules, Digest>();
const listDigests = new Memo<readonly ServiceAddress[], Digest>();
const elementDigests = new ListMemo<ServiceAddress, Digest>();
const vips = new Memo<ServiceAddress, Digest>();
const chains = new Map<string, Digest>();

/** The digest that `readTableDigest` gives for the table of this section, whose plans are all of one family. */
export function tableDigestOf(section: Section): Digest {
  return section.plans
    .map((plan) => listDigests.get(plan.vips, plan.slot, () => vipsDigest(plan)))
    .reduce(addDigests, staticDigestOf(staticRules(section)));
}

export function staticDigestOf(rules: StaticRules): Digest {
  return staticDigests.get(rules, 0, () =>
    addDigests(chainsDigest(rules.chains), digestOfAll(rules.sets.flatMap(setTexts))),
  );
}

function setTexts({ name, kind, elements }: FilledSet): string[] {
  return elements.flatMap(([key, value = '']) => {
    if (kind !== 'intervals') return elementText(name, key, dataText(value));
    return [elementText(name, key), ...(value ? [elementText(name, dataText(value), INTERVAL_END)] : [])];
  });
}

function vipsDigest(plan: NetworkPlan): Digest {
  let digest = EMPTY_DIGEST;
  for (const [name, chain] of serviceObjects(plan, plan.vips).chains) {
    const key = `${plan.family} ${name}`;
    if (!chains.has(key)) chains.set(key, chainsDigest([chain()]));
    digest = addDigests(digest, chains.get(key) ?? EMPTY_DIGEST);
  }
  return addDigests(digest, elementsDigest(plan));
}

function elementsDigest(plan: NetworkPlan): Digest {
  const of = (vip: ServiceAddress): Digest => vips.get(vip, plan.slot, () => vipDigest(plan, vip));
  return elementDigests.get(
    plan.vips,
    plan.slot,
    () => plan.vips.reduce((sum, vip) => addDigests(sum, of(vip)), EMPTY_DIGEST),
    (earlier, replacements) =>
      replacements.reduce((sum, [a, b]) => addDigests(subtractDigests(sum, of(a)), of(b)), earlier),
  );
}

function vipDigest(planKey: PlanKey, vip: ServiceAddress): Digest {
  let digest = EMPTY_DIGEST;
  for (const { set, key, value = '' } of elementsOf(planKey, vip))
    digest = addDigests(digest, digestOf(elementText(setName(set, planKey), key, dataText(value))));
  return digest;
}

/** Encodes the chains and reads them back, as the kernel's listing will be read. */
export function chainsDigest(list: readonly NftChain[]): Digest {
  const changes = new TableWriter({ family: 'inet', name: '' });
  changes.addChains(list);
  const messages = readMessages(changes.writer.bytes);
  const ofType = (wanted: number): Attributes[] =>
    messages.flatMap(({ type, body }) => ((type & 0xff) === wanted ? netfilterAttributes(body) : []));
  return digestOfAll([
    ...ofType(NFT_MSG.NEWCHAIN).map(chainText),
    ...ruleTexts(ofType(NFT_MSG.NEWRULE).map(describeRule)),
  ]);
}
