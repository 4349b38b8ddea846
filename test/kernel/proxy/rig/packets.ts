import { once } from 'node:events';
import { Socket } from 'node:net';
import { syscalls } from '../../../../src/linux/addon';
import { FAMILY_NUMBER } from '../../../../src/linux/address-family';
import { familyOf, parseAddress } from '../../../../src/model/net/address';
import { count } from '../../../lab/traffic';
import type { Namespace } from './namespace';
import { compiled } from './programs';

interface End {
  address: string;
  port: number;
}

const SOCK_STREAM_CLOEXEC = 0o2000001;

/** The packet that opens an SCTP association. */
export function sendSctpInit(namespace: Namespace, from: End, to: End) {
  const init = '01000014' + '0000beef' + '0000ffff' + '00010001' + '00000001';
  const packet = Buffer.from(`${ports(from, to)}${'0'.repeat(16)}${init}`, 'hex');
  packet.writeUInt32LE(crc32c(packet), 8);
  return send(namespace, 132, from, to, [packet]);
}

/** Segments from all around the sequence space, so that some are far out of any window. */
export function sendStraySegments(namespace: Namespace, from: End, to: End) {
  const packets = ['1', '5', '9', 'd'].map((digit) => {
    const segment = `${ports(from, to)}${digit.repeat(16)}5018ffff000000003f3f`;
    const pseudoHeader = `${parseAddress(from.address)}${parseAddress(to.address)}00060016`;
    const sum = `${pseudoHeader}${segment}`
      .match(/.{4}/g)!
      .reduce((all, word) => all + parseInt(word, 16), 0);
    const packet = Buffer.from(segment, 'hex');
    packet.writeUInt16BE(0xffff - (sum % 0xffff), 16);
    return packet;
  });
  return send(namespace, 6, from, to, packets);
}

/** A TCP connection to a `probe serve`, for tests that choose its source or need its port. */
export async function connect(
  namespace: Namespace,
  { address, port }: End,
  localAddress?: string,
  localPort?: number,
) {
  // Node would make the socket later, and so in the machine's own namespace.
  const domain = FAMILY_NUMBER[familyOf(parseAddress(address)!)];
  const fd = namespace.netns.inside(() => syscalls().socket(domain, SOCK_STREAM_CLOEXEC, 0));
  const socket = new Socket({ fd, manualStart: true } as object).unref();
  socket.on('timeout', () => socket.destroy(new Error('timed out'))).on('error', () => {});
  const next = async (event: string) => {
    socket.setTimeout(5000);
    const [value] = await once(socket, event).finally(() => socket.setTimeout(0));
    return value;
  };
  socket.connect({ host: address, port, localAddress, localPort });
  await next('connect');
  return {
    localPort: socket.localPort!,
    close: () => socket.destroy(),
    async ask() {
      if (socket.errored) throw socket.errored;
      socket.write('?');
      return count({ answers: [], failures: [] }, `ok ${await next('data')}`).answers[0]!;
    },
  };
}

function send(namespace: Namespace, protocol: number, from: End, to: End, packets: Buffer[]) {
  const hex = packets.map((packet) => packet.toString('hex'));
  return namespace.run([compiled('raw'), `${protocol}`, from.address, to.address, ...hex]);
}

function ports(...ends: End[]) {
  return ends.map(({ port }) => port.toString(16).padStart(4, '0')).join('');
}

function crc32c(bytes: Buffer) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc >>> 0;
}
