import type { Netns } from '../linux/netns';
import type { Digest } from './digest';
import type { Plan } from './services/plan';

export const DATAPLANE_NAMES = ['nftables', 'iptables-nft', 'iptables-legacy'] as const;
export type DataplaneName = (typeof DATAPLANE_NAMES)[number];

export function isDataplaneName(value: unknown): value is DataplaneName {
  return DATAPLANE_NAMES.some((name) => name === value);
}

export interface ApplyOptions {
  /**
   * In many small transactions, for a namespace that has no traffic yet. On recent kernels, making a
   * link waits for any transaction in its namespace: one large one would hold up the delegate to its end.
   */
  readonly piecemeal?: boolean;
}

/** Turns plans into one kind of packet filter rules. Routes and connection tracking are not its job. */
export interface Dataplane {
  readonly name: DataplaneName;

  /** Whether this kernel, and the programs on this process's path, can run it. */
  isUsable(netns: Netns): Promise<boolean>;

  /**
   * Makes the namespace's rules those of `wanted`; an empty plan removes every trace. With `before`,
   * which has the same layout (`sameLayout`), it may write only the difference. Without, it assumes
   * nothing of what is there. Resolves to how far it advanced `generation`.
   */
  apply(netns: Netns, before: Plan | undefined, wanted: Plan, options?: ApplyOptions): Promise<number>;

  /** False if `wanted` has grown too much to follow `before` by difference. */
  hasRoom?(before: Plan, wanted: Plan): boolean;

  /**
   * Where the kernel can't tell that a remembered backend has left: corrects what a packet that was under way
   * during an `apply` may have remembered. Gives how far that advanced `generation`.
   */
  checkAffinity?(netns: Netns, plan: Plan): number;

  /** What `readDigest` gives once this plan is applied. */
  digestOf(plan: Plan): Digest;

  /**
   * The digest of our rules as the kernel has them now. With `inPlace` it also differs when a rule of
   * ours stands before a newer one of the pod's that it should follow: that needs repair, but is no fault.
   */
  readDigest(netns: Netns, options?: { readonly inPlace: boolean }): Promise<Digest>;

  /** A cheap counter of everyone's changes to the namespace's rules, where the kernel keeps one. */
  generation?(netns: Netns): number;
}
