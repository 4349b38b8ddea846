import type { Netns } from '../../linux/netns';
import { FAMILIES, type Family } from '../../model/net/address';
import { hasCode } from '../../model/errors';
import type { Dataplane } from '../dataplane';
import { addDigests } from '../digest';
import type { NetworkPlan, Plan } from '../services/plan';
import { tableDigestOf } from './expected-digest';
import { readGeneration, readTableContents } from './netlink/listing';
import { batch, inPieces } from './netlink/messages';
import { readTableDigest } from './kernel-digest';
import { moveStaleClients } from './stale-affinity';
import { encodeDifference, encodeTable, hasAffinity, outgrows } from './table';

/** Those in which a backend with affinity has left since the last `checkAffinity`. */
const unchecked = new WeakSet<Netns>();

/** Writes nftables transactions straight to netlink. No process is started. */
export const nftables: Dataplane = {
  name: 'nftables',

  isUsable(netns) {
    try {
      readGeneration(netns);
      return Promise.resolve(true);
    } catch (error) {
      if (hasCode(error, 'EINVAL', 'ENOTSUP', 'EPROTONOSUPPORT')) return Promise.resolve(false);
      throw error;
    }
  },

  apply(netns, before, wanted, options) {
    const parts = FAMILIES.map((family) => {
      const paths = pathsIn(wanted, family);
      const change = before
        ? encodeDifference(family, pathsIn(before, family), paths)
        : encodeTable(family, paths, readTableContents(netns, family));
      return { ...change, family, paths };
    });
    const changes = parts.flatMap((part) => part.changes);
    const leftovers = parts.flatMap((part) => part.leftovers);
    let commits = 0;
    for (const each of options?.piecemeal ? inPieces(changes) : [changes]) commits += commit(netns, each);
    for (const { family, paths } of parts.filter(({ endsAffinity }) => endsAffinity)) {
      commits += moveStaleClients(netns, family, paths);
      unchecked.add(netns);
    }
    return Promise.resolve(commits + commit(netns, leftovers));
  },

  // A transaction that fails costs as much as one that doesn't, and a wait for its undoing besides.
  hasRoom: (before, wanted) => !outgrows(before.paths, wanted.paths),

  checkAffinity: (netns, plan) =>
    (unchecked.delete(netns) ? FAMILIES : []).reduce((commits, family) => {
      const paths = pathsIn(plan, family);
      return commits + (hasAffinity(paths) ? moveStaleClients(netns, family, paths) : 0);
    }, 0),

  digestOf: (plan) =>
    FAMILIES.map((family) => tableDigestOf(family, pathsIn(plan, family))).reduce(addDigests),

  readDigest: (netns) =>
    Promise.resolve(FAMILIES.map((family) => readTableDigest(netns, family)).reduce(addDigests)),

  generation: readGeneration,
};

function pathsIn(plan: Plan, family: Family): NetworkPlan[] {
  return plan.paths.filter((path) => path.family === family);
}

function commit(netns: Netns, parts: readonly Buffer[]): number {
  if (parts.every((part) => part.length === 0)) return 0;
  netns.netfilter.execute('load nftables rules', batch(parts));
  return 1;
}
