import type { Netns } from '../../linux/netns';
import { FAMILIES, type Family } from '../../model/net/address';
import type { Dataplane } from '../dataplane';
import { addDigests, type Digest, digestOf, EMPTY_DIGEST } from '../digest';
import { readGeneration } from '../nftables/netlink/listing';
import type { SectionName } from '../section';
import { EMPTY_RULESET, type Ruleset } from './chain';
import { deleteEmptyTable, kernelRuns } from './kernel';
import { type Listing, parseListing } from './listing';
import { serves, transactions } from './restore-script';
import { partOf, rulesetDigest, rulesetOf } from './ruleset';
import { CLIENT_JUMPS } from './static-rules';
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

  async function replace(netns: Netns, family: Family, name: SectionName, wanted: Ruleset): Promise<number> {
    const present = await read(netns, family);
    const [unreadable] = present.unreadable;
    if (unreadable !== undefined && wanted.chains.length > 0) {
      throw new Error(`iptables can't read the pod's own ${unreadable} table: use the nftables data plane`);
    }
    const commits = await write(netns, family, partOf(present, name), wanted);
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
        const [old, rules] = [before && rulesetOf(before, family), rulesetOf(wanted, family)];
        // A family's first rules and its last go by a listing.
        commits += await (old && (old === EMPTY_RULESET) === (rules === EMPTY_RULESET)
          ? write(netns, family, old, rules)
          : replace(netns, family, wanted.name, rules));
      }
      return commits;
    },

    digestOf: (section) =>
      FAMILIES.map((family) => rulesetDigest(rulesetOf(section, family))).reduce(addDigests),

    async readDigests(netns, names, options) {
      const listings: Listing[] = [];
      for (const family of FAMILIES) listings.push(await read(netns, family));
      const digestOfPart = (part: Ruleset): Digest =>
        addDigests(
          rulesetDigest(part),
          options?.inPlace && isOvertaken(part) ? digestOf('overtaken') : EMPTY_DIGEST,
        );
      return names.map((name) =>
        listings.map((listing) => digestOfPart(partOf(listing, name))).reduce(addDigests),
      );
    },

    ...(flavour === 'nft' ? { generation: readGeneration } : {}),
  };
}

function isOvertaken({ jumps }: Ruleset): boolean {
  return jumps.some((jump) => CLIENT_JUMPS.some((wanted) => wanted.to === jump.to && !serves(jump, wanted)));
}
