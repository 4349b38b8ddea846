import type { Address } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { AddressUse } from '../duplicate-addresses';

export type AttachmentFilter = (attachment: AttachmentName) => boolean;

/** Uses by address and then by attachment, as clones of one machine have one address on many networks. */
export class UseIndex<Use extends AddressUse> {
  readonly #byOwner = new Map<string, readonly Use[]>();
  readonly #byAddress = new Map<Address, Map<AttachmentName, Set<Use>>>();

  /** Replaces those that were last set for the UID. */
  set(uid: string, uses: readonly Use[]): void {
    for (const use of this.of(uid)) {
      const attachments = this.#byAddress.get(use.address);
      const others = attachments?.get(use.attachment);
      if (others?.delete(use) && others.size === 0) attachments?.delete(use.attachment);
      if (attachments?.size === 0) this.#byAddress.delete(use.address);
    }
    if (uses.length > 0) this.#byOwner.set(uid, uses);
    else this.#byOwner.delete(uid);
    for (const use of uses) {
      const attachments = this.#byAddress.get(use.address) ?? new Map<AttachmentName, Set<Use>>();
      attachments.set(use.attachment, (attachments.get(use.attachment) ?? new Set<Use>()).add(use));
      this.#byAddress.set(use.address, attachments);
    }
  }

  of(uid: string): readonly Use[] {
    return this.#byOwner.get(uid) ?? [];
  }

  *at(address: Address, isNear: AttachmentFilter): Generator<Use> {
    for (const [attachment, uses] of this.#byAddress.get(address) ?? []) if (isNear(attachment)) yield* uses;
  }
}
