import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../../linux/netns';
import { type KernelLink, namespaceIdOf } from '../../../linux/rtnetlink/links';
import { type KernelLinks, readLinks } from '../../../proxy/links/topology';

/** The links of the node's own namespace, as last read. */
export class NodeLinks {
  /** Absent until the first read. */
  kernel: KernelLinks | undefined;
  /** The links that carry nothing for the macvlans and the like on them. */
  #deadParents = new Set<number>();
  /** The ports of bridges that are down. */
  #deadPorts = new Set<number>();
  readonly #handlers: (() => void)[] = [];

  constructor(readonly netns: Netns) {}

  /** Called after each read. */
  onChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** Says whether `cutsOff` may now answer otherwise. */
  read(): boolean {
    this.kernel = readLinks(this.netns);
    const { links } = this.kernel;
    const before = [this.#deadParents, this.#deadPorts];
    const indexesOf = (test: (link: KernelLink) => boolean): Set<number> =>
      new Set(links.filter(test).map(({ index }) => index));
    const down = indexesOf(({ up }) => !up);
    this.#deadParents = indexesOf(({ hasCarrier }) => !hasCarrier);
    this.#deadPorts = indexesOf(({ bridge }) => bridge !== undefined && down.has(bridge));
    for (const handler of this.#handlers) handler();
    return !isDeepStrictEqual(before, [this.#deadParents, this.#deadPorts]);
  }

  /**
   * Whether a pod's link is dead for a reason on the node. Its own carrier doesn't always tell: a veth keeps it when
   * its bridge is set down, and a macvlan does if its parent's driver doesn't drop its own.
   */
  cutsOff({ kind, lower }: KernelLink, pod: Netns): boolean {
    const dead = kind === 'veth' ? this.#deadPorts : this.#deadParents;
    return (
      lower !== undefined && dead.has(lower.index) && lower.namespaceId === namespaceIdOf(pod, this.netns)
    );
  }
}
