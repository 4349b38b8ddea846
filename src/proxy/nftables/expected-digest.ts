import { readMessages } from '../../linux/netlink/reader';
import { netfilterAttributes } from '../../linux/nfnetlink';
import type { Family } from '../../model/net/address';
import { addDigests, type Digest, digestOf, digestOfAll, EMPTY_DIGEST } from '../digest';
import { Memo } from '../memo';
import type { Uplink, NetworkPlan } from '../services/plan';
import type { ServiceAddress } from '../services/service';
import { census } from './service-objects';
import { NFT_MSG } from './netlink/constants';
import { entriesOf } from './service-elements';
import { ChainFacts, dataText, elementFact, INTERVAL_END } from './digest-text';
import { frameChains, frameSets } from './static-rules';
import { Changes } from './netlink/messages';
import type { Chain, FilledSet } from './netlink/objects';
import { type Place, setName } from './set-keys';

const frames = new Memo<Uplink, { layout: readonly unknown[]; digest: Digest }>();
const views = new Memo<readonly ServiceAddress[], Digest>();
const vips = new Memo<ServiceAddress, Digest>();
const chains = new Map<string, Digest>();

/** The digest that `readTableDigest` gives for the table of these paths. */
export function tableDigestOf(family: Family, paths: readonly NetworkPlan[]): Digest {
  let digest = frameDigest(family, paths);
  for (const path of paths)
    digest = addDigests(
      digest,
      views.get(path.vips, path.slot, () => viewDigest(path)),
    );
  return digest;
}

function frameDigest(family: Family, paths: readonly NetworkPlan[]): Digest {
  if (paths[0] === undefined) return EMPTY_DIGEST;
  const layout = paths.flatMap(({ uplink, role }) => [uplink, role]);
  const compute = (): { layout: readonly unknown[]; digest: Digest } => {
    const elements = paths.flatMap(frameSets).flatMap(setFacts);
    return {
      layout,
      digest: addDigests(chainsDigest(family, frameChains(family, paths)), digestOfAll(elements)),
    };
  };
  const known = frames.get(paths[0].uplink, paths.map(({ slot }) => slot).join(), compute);
  if (known.layout.some((part, index) => part !== layout[index])) Object.assign(known, compute());
  return known.digest;
}

function setFacts({ name, kind, elements }: FilledSet): string[] {
  return elements.flatMap(([key, value = '']) => {
    if (kind !== 'intervals') return elementFact(name, key, dataText(value));
    return [elementFact(name, key), ...(value ? [elementFact(name, dataText(value), INTERVAL_END)] : [])];
  });
}

function viewDigest(path: NetworkPlan): Digest {
  let digest = EMPTY_DIGEST;
  for (const [name, chain] of census(path, path.vips).chains) {
    const key = `${path.family} ${name}`;
    if (!chains.has(key)) chains.set(key, chainsDigest(path.family, [chain()]));
    digest = addDigests(digest, chains.get(key) ?? EMPTY_DIGEST);
  }
  for (const vip of path.vips)
    digest = addDigests(
      digest,
      vips.get(vip, path.slot, () => vipDigest(path, vip)),
    );
  return digest;
}

function vipDigest(place: Place, vip: ServiceAddress): Digest {
  let digest = EMPTY_DIGEST;
  for (const { set, key, value = '' } of entriesOf(place, vip))
    digest = addDigests(digest, digestOf(elementFact(setName(set, place), key, dataText(value))));
  return digest;
}

/** Encodes the chains and reads them back, as the kernel's listing will be read. */
function chainsDigest(family: Family, list: readonly Chain[]): Digest {
  const changes = new Changes(family);
  changes.addChains(list);
  const facts = new ChainFacts();
  return digestOfAll(
    readMessages(changes.writer.bytes).map(({ type, body }) =>
      (type & 0xff) === NFT_MSG.NEWCHAIN
        ? facts.chain(netfilterAttributes(body))
        : facts.rule(netfilterAttributes(body)),
    ),
  );
}
