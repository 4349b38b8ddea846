import type { Netns } from '../../linux/netns';
import { FAMILIES, type Family } from '../../model/address';
import { hasCode } from '../../model/errors';
import type { Backend } from '../backend';
import { NO_FRONTS } from '../difference';
import { addDigests } from '../digest';
import { type Path, type Plan, sameEgress } from '../plan';
import { tableDigestOf } from './expected';
import { readGeneration, readTableContents } from './listing';
import { batch, inPieces } from './messages';
import { readTableDigest } from './observed';
import { encodeStep } from './step';
import { encodeNewFrame, encodeTable } from './table';

/** Writes nftables transactions straight to netlink. No process is started. */
export const nftables: Backend = {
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
    const parts = before
      ? wanted.paths.map((path, index) =>
          encodeStep(path, before.paths[index]?.fronts ?? NO_FRONTS, path.fronts),
        )
      : FAMILIES.map((family) =>
          encodeTable(family, pathsIn(wanted, family), readTableContents(netns, family)),
        );
    const frames =
      before && !sameEgress(before, wanted)
        ? FAMILIES.map((family) => encodeNewFrame(family, pathsIn(wanted, family)))
        : [];
    const changes = [...frames, ...parts.flatMap<Buffer>((part) => part.changes)];
    const leftovers = parts.flatMap<Buffer>((part) => part.leftovers);
    const transactions = [...(options?.piecemeal ? inPieces(changes) : [changes]), leftovers];
    return Promise.resolve(transactions.reduce((commits, each) => commits + commit(netns, each), 0));
  },

  digestOf: (plan) =>
    FAMILIES.map((family) => tableDigestOf(family, pathsIn(plan, family))).reduce(addDigests),

  readDigest: (netns) =>
    Promise.resolve(FAMILIES.map((family) => readTableDigest(netns, family)).reduce(addDigests)),

  generation: readGeneration,
};

function pathsIn(plan: Plan, family: Family): Path[] {
  return plan.paths.filter((path) => path.family === family);
}

function commit(netns: Netns, parts: readonly Buffer[]): number {
  if (parts.every((part) => part.length === 0)) return 0;
  netns.netfilter.execute('load nftables rules', batch(parts));
  return 1;
}
