/** A container ID as the CNI spec defines it, and so a plain file name. */
export type ContainerId = string & { readonly brand: 'ContainerId' };

export function isContainerId(value: unknown): value is ContainerId {
  return typeof value === 'string' && /^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,199}$/.test(value);
}
