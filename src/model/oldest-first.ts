/** Creation times are whole seconds, so the name, and then the UID, settles a tie. */
export function oldestFirst<
  T extends { readonly createdAt: string; readonly name: string; readonly uid: string },
>(objects: Iterable<T>): T[] {
  const rank = ({ createdAt, name, uid }: T): string => `${createdAt} ${name} ${uid}`;
  return [...objects].sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
}
