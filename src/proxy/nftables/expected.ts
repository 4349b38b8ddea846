import { readMessages } from '../../linux/netlink/reader';
import { netfilterAttributes } from '../../linux/nfnetlink';
import type { Family } from '../../model/address';
import { addDigests, type Digest, digestOf, digestOfAll, EMPTY_DIGEST } from '../digest';
import { Memo } from '../memo';
import type { Egress, Path } from '../plan';
import type { Front } from '../service';
import { NFT_MSG } from './constants';
import { ChainFacts, dataText, elementFact } from './facts';
import { frameChains, frameSets } from './frame';
import { Changes } from './messages';
import type { Chain } from './objects';
import { affinityOf, pickChain, type Place, portKey, portVerdict, setNames } from './ports';
import { census } from './step';

const frames = new Memo<Egress, { layout: readonly unknown[]; digest: Digest }>();
const views = new Memo<readonly Front[], Digest>();
const fronts = new Memo<Front, Digest>();
const picks = new Map<string, Digest>();

/** The digest that `readTableDigest` gives for the table of these paths. */
export function tableDigestOf(family: Family, paths: readonly Path[]): Digest {
  let digest = frameDigest(family, paths);
  for (const path of paths)
    digest = addDigests(
      digest,
      views.get(path.fronts, path.slot, () => viewDigest(path)),
    );
  return digest;
}

function frameDigest(family: Family, paths: readonly Path[]): Digest {
  if (paths[0] === undefined) return EMPTY_DIGEST;
  const layout = paths.flatMap(({ egress, role }) => [egress, role]);
  const compute = (): { layout: readonly unknown[]; digest: Digest } => {
    const elements = paths
      .flatMap(frameSets)
      .flatMap(({ name, elements }) => elements.map(([key, value]) => elementFact(name, key, value)));
    return {
      layout,
      digest: addDigests(chainsDigest(family, frameChains(family, paths)), digestOfAll(elements)),
    };
  };
  const known = frames.get(paths[0].egress, paths.map(({ slot }) => slot).join(), compute);
  if (known.layout.some((part, index) => part !== layout[index])) Object.assign(known, compute());
  return known.digest;
}

function viewDigest(path: Path): Digest {
  let digest = EMPTY_DIGEST;
  for (const count of census(path, path.fronts).counts) digest = addDigests(digest, pickDigest(path, count));
  for (const front of path.fronts)
    digest = addDigests(
      digest,
      fronts.get(front, path.slot, () => frontDigest(path, front)),
    );
  return digest;
}

function pickDigest(place: Place, count: number): Digest {
  const key = `${place.family} ${place.slot} ${count}`;
  let digest = picks.get(key);
  if (digest === undefined) picks.set(key, (digest = chainsDigest(place.family, [pickChain(place, count)])));
  return digest;
}

function frontDigest(place: Place, { address, ports }: Front): Digest {
  const names = setNames(place.slot);
  let digest = digestOf(elementFact(names.fronts, address));
  for (const port of ports) {
    const key = portKey(address, port);
    const verdict = portVerdict(place, address, port);
    const affinity = affinityOf(place, address, port);
    if (verdict) digest = addDigests(digest, digestOf(elementFact(names.services, key, dataText(verdict))));
    if (port.backends) digest = addDigests(digest, digestOf(elementFact(names.backends, key, port.backends)));
    if (affinity) digest = addDigests(digest, chainsDigest(place.family, [affinity.chain]));
  }
  return digest;
}

/** Encodes the chains and reads them back, as the kernel's listing will be read. */
function chainsDigest(family: Family, chains: readonly Chain[]): Digest {
  const changes = new Changes(family);
  changes.addChains(chains);
  const facts = new ChainFacts();
  return digestOfAll(
    readMessages(changes.writer.bytes).map(({ type, body }) =>
      (type & 0xff) === NFT_MSG.NEWCHAIN
        ? facts.chain(netfilterAttributes(body))
        : facts.rule(netfilterAttributes(body)),
    ),
  );
}
