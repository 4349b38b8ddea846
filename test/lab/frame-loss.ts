import type { Argv } from './command';

interface Receiver {
  run(argv: Argv): Promise<unknown>;
}

/** Drops what arrives on a link, as a broken switch would. The carrier stays up. */
export async function loseFrames(receiver: Receiver, device: string, percent = 100): Promise<void> {
  const rule = `numgen random mod 100 <= ${percent - 1} drop`;
  const chain = `chain frames { type filter hook ingress device ${device} priority 0; ${rule}; }`;
  await receiver.run(['nft', `table netdev loss { ${chain}; }`]);
}

export async function stopLosingFrames(receiver: Receiver): Promise<void> {
  await receiver.run(['nft', 'delete table netdev loss']);
}
