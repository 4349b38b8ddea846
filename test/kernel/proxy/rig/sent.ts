import { eventually } from '../../../support/eventually';
import type { Pod } from './byway';

/** Runs `send`, and waits until the pod has routed a packet for each of these nft matches. */
export async function expectSent<T>(pod: Pod, matches: string[], send: () => T) {
  await pod.namespace.nft(`table inet sent {
      chain output {
        type filter hook output priority raw
        ${matches.map((match) => `${match} counter`).join('\n')}
      }
    }`);
  const result = await send();
  const counted = async () => (await pod.namespace.sh('nft list table inet sent')).match(/packets [1-9]/g);
  await eventually(async () => expect(await counted()).toHaveLength(matches.length), { timeoutMs: 5000 });
  await pod.namespace.nft('delete table inet sent');
  return result;
}
