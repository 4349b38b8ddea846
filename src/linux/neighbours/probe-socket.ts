import { close } from 'node:fs';
import type { Address, Family } from '../../model/net/address';
import { syscalls } from '../addon';
import { checked } from '../errno';
import { EAGAIN, RAW_SOCKET } from '../netlink/socket';
import { addressInAnswer, ANSWER, ETHERTYPE, type Sender, solicitation } from './frames';
import { receiveOnly } from './socket-filter';

const AF_PACKET = 17;
/** A filter reads the frame's type at this offset. */
const SKF_AD_PKTTYPE = 0xfffff004;
const PACKET_HOST = 0;
const SOCKADDR_LL_BYTES = 20;
const FRAME_BYTES = 128;
/** More than the queue holds. */
const MAX_FRAMES = 512;

/**
 * Asks for neighbours on one link, and hears their answers. The kernel's own probes would add entries to a table that all
 * of a node's pods share, and that has room for 1,024 by default. Until it is closed, it keeps the namespace alive.
 */
export class ProbeSocket {
  #fd: number | undefined;

  /** Opens it in the namespace that the thread is in. */
  constructor(
    linkIndex: number,
    private readonly family: Family,
  ) {
    const fd = (this.#fd = checked('open a packet socket', syscalls().socket(AF_PACKET, RAW_SOCKET, 0)));
    try {
      // An answer to us is unicast. Broadcasts would reach every pod's socket, and a neighbour can send them by the thousand.
      receiveOnly(fd, [[SKF_AD_PKTTYPE, PACKET_HOST], ...ANSWER[family].pattern]);
      const link = Buffer.alloc(SOCKADDR_LL_BYTES);
      link.writeUInt16LE(AF_PACKET, 0);
      link.writeUInt16BE(ETHERTYPE[family], 2);
      link.writeInt32LE(linkIndex, 4);
      checked('bind a packet socket', syscalls().bind(fd, link));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** A probe that the link refuses is one more that gets no answer. */
  ask(sender: Sender, target: Address): void {
    if (this.#fd !== undefined) syscalls().send(this.#fd, 0, solicitation(sender, target));
  }

  /** The addresses that have answered since the last call, to us or to the kernel. */
  takeAnswers(): Address[] {
    const answered: Address[] = [];
    const frame = Buffer.alloc(FRAME_BYTES);
    for (let count = 0; count < MAX_FRAMES && this.#fd !== undefined; count++) {
      const length = syscalls().recv(this.#fd, 0, frame);
      if (length === EAGAIN) break;
      // Any other error says, once, that the link was set down.
      const address = length > 0 && addressInAnswer(frame.subarray(0, length), this.family);
      if (address) answered.push(address);
    }
    return answered;
  }

  /** Closing a packet socket waits about 20 ms for the kernel, so that is done off the main thread. */
  close(): void {
    if (this.#fd !== undefined) close(this.#fd, () => undefined);
    this.#fd = undefined;
  }
}
