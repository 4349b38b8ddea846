import type { Netns } from '../linux/netns';
import type { Digest } from './digest';
import type { Section, SectionName } from './section';

export const DATAPLANE_NAMES = ['nftables', 'iptables-nft', 'iptables-legacy'] as const;
export type DataplaneName = (typeof DATAPLANE_NAMES)[number];

export function isDataplaneName(value: unknown): value is DataplaneName {
  return DATAPLANE_NAMES.some((name) => name === value);
}

/** Turns sections into one kind of packet filter rules. Routes and connection tracking are not its job. */
export interface Dataplane {
  readonly name: DataplaneName;

  /** Whether this kernel, and the programs on this process's path, can run it. */
  isUsable(netns: Netns): Promise<boolean>;

  /**
   * Makes one section's rules those of `wanted`, and touches no other's; an empty one leaves no trace. With `before`
   * it writes only the difference. Without, it assumes nothing of what is there. Resolves to how far it advanced
   * `generation`.
   */
  apply(netns: Netns, before: Section | undefined, wanted: Section): Promise<number>;

  /** False if `wanted` has grown too much to follow `before` by difference. */
  hasRoom?(before: Section, wanted: Section): boolean;

  /**
   * Where the kernel can't tell that a remembered backend has left: corrects what a packet that was under way
   * during an `apply` may have remembered. Gives how far that advanced `generation`.
   */
  checkAffinity?(netns: Netns, sections: readonly Section[]): number;

  /** What `readDigests` gives for this section once it is applied. */
  digestOf(section: Section): Digest;

  /**
   * The digest of each section's rules as the kernel has them now. With `inPlace` it also differs when a rule of
   * ours stands before a newer one of the pod's that it should follow: that needs repair, but breaks nothing.
   */
  readDigests(
    netns: Netns,
    names: readonly SectionName[],
    options?: { readonly inPlace: boolean },
  ): Promise<Digest[]>;

  /** A cheap counter of everyone's changes to the namespace's rules, where the kernel keeps one. */
  generation?(netns: Netns): number;
}
