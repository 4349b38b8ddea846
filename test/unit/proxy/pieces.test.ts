import { readMessages } from '../../../src/linux/netlink/reader';
import { encode } from '../../../src/linux/netlink/writer';
import { inPieces } from '../../../src/proxy/nftables/netlink/messages';

test('a batch is divided between its messages, and loses none', () => {
  const of = (...sizes) =>
    encode((writer) => sizes.forEach((size) => writer.message(1, 0, () => writer.reserve(size))));
  const parts = [of(100, 200), of(), of(60_000, 8, 9000, 9000, 4)];
  const pieces = inPieces(parts).map((piece) => Buffer.concat(piece));
  expect(pieces.map((piece) => readMessages(piece).map(({ body }) => body.length))).toEqual([
    [100, 200],
    [60_000],
    [8, 9000, 9000],
    [4],
  ]);
  expect(Buffer.concat(pieces).equals(Buffer.concat(parts))).toBe(true);
});
