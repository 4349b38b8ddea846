import type { Netns } from '../../linux/netns';
import { FAMILIES, type Family } from '../../model/net/address';
import type { Dataplane } from '../dataplane';
import { addDigests, digestOf, EMPTY_DIGEST } from '../digest';
import { readGeneration } from '../nftables/netlink/listing';
import type { Ruleset } from './chain';
import { rulesetDigest, rulesetOf } from './ruleset';
import { FRAME_JUMPS } from './static-rules';
import { deleteEmptyTable, kernelRuns } from './kernel';
import { type Listing, parseListing } from './listing';
import { serves, transactions } from './restore-script';
import { findTools, type Flavour, missingTools, restore, save } from './tools';

/** Runs one `iptables-restore --noflush` in the namespace for each family that changes. */
export function iptables(flavour: Flavour): Dataplane {
  /** A node may lack the programs of a family that it doesn't use. */
  async function read(netns: Netns, family: Family): Promise<Listing> {
    const tools = await findTools(netns, flavour, family);
    return parseListing(tools ? await save(netns, tools) : '');
  }

  async function write(netns: Netns, family: Family, present: Ruleset, wanted: Ruleset): Promise<number> {
    const parts = transactions(present, wanted);
    if (parts.length === 0) return 0;
    const tools = await findTools(netns, flavour, family);
    if (tools === undefined) throw missingTools(flavour, family);
    await restore(netns, tools, parts.join(''));
    return parts.length;
  }

  async function replace(netns: Netns, family: Family, wanted: Ruleset): Promise<number> {
    const present = await read(netns, family);
    const [unreadable] = present.unreadable;
    if (unreadable !== undefined && wanted.chains.length > 0) {
      throw new Error(`iptables can't read the pod's own ${unreadable} table: use the nftables back end`);
    }
    const commits = await write(netns, family, present, wanted);
    if (flavour === 'legacy' || commits === 0 || wanted.chains.length > 0) return commits;
    return commits + present.unshared.filter((table) => deleteEmptyTable(netns, family, table)).length;
  }

  return {
    name: `iptables-${flavour}`,

    isUsable: async (netns) =>
      kernelRuns(netns, flavour) && (await findTools(netns, flavour, 'IPv4')) !== undefined,

    async apply(netns, before, wanted) {
      let commits = 0;
      for (const family of FAMILIES) {
        const rules = rulesetOf(wanted, family);
        commits += await (before
          ? write(netns, family, rulesetOf(before, family), rules)
          : replace(netns, family, rules));
      }
      return commits;
    },

    digestOf: (plan) => FAMILIES.map((family) => rulesetDigest(rulesetOf(plan, family))).reduce(addDigests),

    async readDigest(netns, options) {
      let digest = EMPTY_DIGEST;
      for (const family of FAMILIES) {
        const listing = await read(netns, family);
        digest = addDigests(digest, rulesetDigest(listing));
        if (options?.inPlace && isOvertaken(listing)) digest = addDigests(digest, digestOf('overtaken'));
      }
      return digest;
    },

    ...(flavour === 'nft' ? { generation: readGeneration } : {}),
  };
}

function isOvertaken({ jumps }: Ruleset): boolean {
  return jumps.some((jump) => FRAME_JUMPS.some((wanted) => wanted.to === jump.to && !serves(jump, wanted)));
}
