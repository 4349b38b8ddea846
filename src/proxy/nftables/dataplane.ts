import type { Netns } from '../../linux/netns';
import { FAMILIES, type Family } from '../../model/net/address';
import type { Dataplane } from '../dataplane';
import { addDigests } from '../digest';
import { inFamily, type Section } from '../section';
import { tableDigestOf } from './expected-digest';
import { readTableDigest } from './kernel-digest';
import { hasNftables, readGeneration, readTableContents } from './netlink/listing';
import { commit } from './netlink/messages';
import { tableFor } from './set-keys';
import { moveStaleClients } from './stale-affinity';
import { encodeDifference, encodeTable, hasAffinity, outgrows, type TableChange } from './table';

/** Those in which a backend with affinity has left since the last `checkAffinity`. */
const unchecked = new WeakSet<Netns>();

/** Writes nftables transactions straight to netlink. No process is started. */
export const nftables: Dataplane = {
  name: 'nftables',

  isUsable: (netns) => Promise.resolve(hasNftables(netns)),

  apply(netns, before, wanted) {
    const isUsed = (family: Family): boolean =>
      !before || [...before.plans, ...wanted.plans].some((plan) => plan.family === family);
    const parts = FAMILIES.filter(isUsed).map((family) => ({
      family,
      ...encodeFamily(netns, family, before, wanted),
    }));
    let commits = commit(
      netns,
      parts.flatMap((part) => part.changes),
    );
    for (const { family } of parts.filter(({ endsAffinity }) => endsAffinity)) {
      commits += moveStaleClients(netns, family, inFamily(wanted, family).plans);
      unchecked.add(netns);
    }
    return Promise.resolve(
      commits +
        commit(
          netns,
          parts.flatMap((part) => part.leftovers),
        ),
    );
  },

  // A transaction that fails costs as much as one that doesn't, and a wait for its undoing besides.
  hasRoom: (before, wanted) => !outgrows(before, wanted),

  checkAffinity(netns, sections) {
    let commits = 0;
    // A gateway also gets clients from others, whose rules may have been behind its own.
    const isDue = unchecked.delete(netns) || sections.some(({ name }) => name === 'gateway');
    for (const family of isDue ? FAMILIES : []) {
      for (const { plans } of sections.map((section) => inFamily(section, family)).filter(hasAffinity))
        commits += moveStaleClients(netns, family, plans);
    }
    return commits;
  },

  digestOf: (section) =>
    FAMILIES.map((family) => tableDigestOf(inFamily(section, family))).reduce(addDigests),

  readDigests: (netns, names) =>
    Promise.resolve(
      names.map((name) =>
        FAMILIES.map((family) => readTableDigest(netns, tableFor(name, family))).reduce(addDigests),
      ),
    ),

  generation: readGeneration,
};

function encodeFamily(
  netns: Netns,
  family: Family,
  before: Section | undefined,
  wanted: Section,
): TableChange {
  const table = tableFor(wanted.name, family);
  const [old, next] = [before && inFamily(before, family), inFamily(wanted, family)];
  // A table that comes or goes is written whole.
  return old && (old.plans.length === 0) === (next.plans.length === 0)
    ? encodeDifference(table, old, next)
    : encodeTable(table, next, readTableContents(netns, table));
}
