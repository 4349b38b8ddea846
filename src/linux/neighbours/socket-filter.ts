import { syscalls } from '../addon';
import { checked } from '../errno';

const BPF = { LOAD_BYTE: 0x30, JUMP_IF_EQUAL: 0x15, RETURN: 0x06 } as const;
const SOCK_FILTER_BYTES = 8;
const WHOLE_MESSAGE = 0xffff;

/** Pairs of an offset and the byte there. */
export type BytePattern = readonly (readonly [offset: number, value: number])[];

/** Has the kernel discard the socket's messages that don't match, so that they cost this process nothing. */
export function receiveOnly(fd: number, pattern: BytePattern): void {
  const program = [
    ...pattern.flatMap(([offset, value], index) => [
      instruction(BPF.LOAD_BYTE, offset),
      instruction(BPF.JUMP_IF_EQUAL, value, 2 * (pattern.length - index) - 1),
    ]),
    instruction(BPF.RETURN, WHOLE_MESSAGE),
    instruction(BPF.RETURN, 0),
  ];
  checked('filter a socket', syscalls().attach_filter(fd, Buffer.concat(program)));
}

function instruction(code: number, operand: number, skipIfFalse = 0): Buffer {
  const bytes = Buffer.alloc(SOCK_FILTER_BYTES);
  bytes.writeUInt16LE(code, 0);
  bytes.writeUInt8(skipIfFalse, 3);
  bytes.writeUInt32LE(operand, 4);
  return bytes;
}
