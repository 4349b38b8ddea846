import type { Attributes } from '../../linux/netlink/reader';
import type { Netns } from '../../linux/netns';
import type { TableFamily } from '../../linux/nfnetlink';
import { type Digest, digestOfAll, EMPTY_DIGEST } from '../digest';
import { AFFINITY_MAP } from './affinity';
import { chainText, describeRule, elementText, INTERVAL_END, readData, ruleTexts } from './digest-text';
import { NFT_MSG, NFTA_SET_ELEM, NFTA_SET_ELEM_LIST } from './netlink/constants';
import { list, readTableContents } from './netlink/listing';
import { hostWord, type NftTable } from './netlink/objects';
import { itemDigits } from './service-elements';

const INDEX_DIGITS = 8;

type Element = readonly [key: string, value: string];

/** The digest of every chain, rule and element in the table, less the clients that affinity remembers. */
export function readTableDigest(netns: Netns, table: NftTable<TableFamily>): Digest {
  const contents = readTableContents(netns, table);
  if (contents === undefined) return EMPTY_DIGEST;
  return digestOfAll([
    ...(contents.flags === 0 && contents.chains.length > 0 ? [] : ['dormant or empty']),
    ...list(netns, table, NFT_MSG.GETCHAIN, chainText),
    ...ruleTexts(list(netns, table, NFT_MSG.GETRULE, describeRule)),
    ...contents.sets.filter((set) => set !== AFFINITY_MAP).flatMap((set) => setTexts(netns, table, set)),
  ]);
}

function setTexts(netns: Netns, table: NftTable<TableFamily>, set: string): string[] {
  const elements = list(netns, table, NFT_MSG.GETSETELEM, decodeElements, set).flat();
  const { family } = table;
  const digits =
    family === 'IPv4' || family === 'IPv6' ? itemDigits(set.replace(/-\d+$/, ''), family) : undefined;
  return (digits === undefined ? elements : joined(elements, digits)).map(([key, value]) =>
    elementText(set, key, value),
  );
}

export function decodeElements(message: Attributes): Element[] {
  return (message.nested(NFTA_SET_ELEM_LIST.ELEMENTS)?.list() ?? []).map((element) => [
    readData(element.nested(NFTA_SET_ELEM.KEY)),
    element.be32(NFTA_SET_ELEM.FLAGS) ? INTERVAL_END : readData(element.nested(NFTA_SET_ELEM.DATA)),
  ]);
}

/** Joins a numbered map's items into the one string that a section has for each key. A gap shows as `?`. */
function joined(elements: readonly Element[], digits: number): Element[] {
  const values = new Map(elements);
  const counts = new Map<string, number>();
  for (const key of values.keys()) {
    const port = key.slice(0, -INDEX_DIGITS);
    counts.set(port, (counts.get(port) ?? 0) + 1);
  }
  return [...counts].map(([port, length]) => [
    port,
    Array.from({ length }, (_, index) => values.get(port + hostWord(index))?.slice(0, digits) ?? '?').join(
      '',
    ),
  ]);
}
