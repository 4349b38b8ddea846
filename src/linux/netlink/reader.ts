import { aligned, ATTRIBUTE_HEADER_BYTES, MESSAGE_HEADER_BYTES } from './writer';

const NLA_TYPE_MASK = 0x3fff;

export class MalformedMessage extends Error {}

export interface Message {
  readonly type: number;
  readonly flags: number;
  readonly body: Buffer;
}

export function readMessages(datagram: Buffer): Message[] {
  const messages: Message[] = [];
  for (let offset = 0; offset < datagram.length;) {
    const left = datagram.length - offset;
    const length = left < MESSAGE_HEADER_BYTES ? 0 : datagram.readUInt32LE(offset);
    if (length < MESSAGE_HEADER_BYTES || length > left) throw new MalformedMessage('a cut netlink message');
    messages.push({
      type: datagram.readUInt16LE(offset + 4),
      flags: datagram.readUInt16LE(offset + 6),
      body: datagram.subarray(offset + MESSAGE_HEADER_BYTES, offset + length),
    });
    offset += aligned(length);
  }
  return messages;
}

/** A run of attributes, read in place. A getter gives `undefined` for one that is absent. */
export class Attributes {
  readonly #bytes: Buffer;
  readonly #start: number;
  readonly #end: number;

  /** `start` skips a message's fixed header, which is then known to be there. */
  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    if (start > end) throw new MalformedMessage('a cut netlink header');
    this.#bytes = bytes;
    this.#start = start;
    this.#end = end;
  }

  nested(type: number): Attributes | undefined {
    return this.#read(type, 0, (start, end) => new Attributes(this.#bytes, start, end));
  }

  /** Every attribute of this run, each as a nested run. */
  list(): Attributes[] {
    const items: Attributes[] = [];
    for (let offset = this.#start; offset < this.#end; offset += aligned(this.#lengthAt(offset))) {
      items.push(
        new Attributes(this.#bytes, offset + ATTRIBUTE_HEADER_BYTES, offset + this.#lengthAt(offset)),
      );
    }
    return items;
  }

  /** For an item of `list` that is a string rather than a run. */
  text(): string {
    return this.#bytes.toString('utf8', this.#start, this.#end - 1);
  }

  /** A copy, which outlives the socket's buffer. */
  binary(type: number, minBytes = 0): Buffer | undefined {
    return this.#read(type, minBytes, (start, end) => Buffer.from(this.#bytes.subarray(start, end)));
  }

  /** Where its value lies. */
  span(type: number): { start: number; end: number } | undefined {
    return this.#read(type, 0, (start, end) => ({ start, end }));
  }

  hex(type: number): string | undefined {
    return this.#read(type, 0, (start, end) => this.#bytes.toString('hex', start, end));
  }

  string(type: number): string | undefined {
    return this.#read(type, 1, (start, end) => this.#bytes.toString('utf8', start, end - 1));
  }

  u8(type: number): number | undefined {
    return this.#read(type, 1, (start) => this.#bytes.readUInt8(start));
  }

  u32(type: number): number | undefined {
    return this.#read(type, 4, (start) => this.#bytes.readUInt32LE(start));
  }

  be16(type: number): number | undefined {
    return this.#read(type, 2, (start) => this.#bytes.readUInt16BE(start));
  }

  be32(type: number): number | undefined {
    return this.#read(type, 4, (start) => this.#bytes.readUInt32BE(start));
  }

  be64(type: number): number | undefined {
    return this.#read(type, 8, (start) => Number(this.#bytes.readBigUInt64BE(start)));
  }

  /**
   * This and `#lengthAt` join a header's bytes themselves. `readUInt16LE` would be called so often for a pod's few
   * links that V8 would start its optimising compiler, which adds 4 MiB to an ADD's peak.
   */
  #read<T>(type: number, minBytes: number, decode: (start: number, end: number) => T): T | undefined {
    for (let offset = this.#start; offset < this.#end;) {
      const length = this.#lengthAt(offset);
      const found = (this.#bytes[offset + 2] ?? 0) | ((this.#bytes[offset + 3] ?? 0) << 8);
      if ((found & NLA_TYPE_MASK) === type) {
        if (length < ATTRIBUTE_HEADER_BYTES + minBytes)
          throw new MalformedMessage('a short netlink attribute');
        return decode(offset + ATTRIBUTE_HEADER_BYTES, offset + length);
      }
      offset += aligned(length);
    }
    return undefined;
  }

  #lengthAt(offset: number): number {
    const left = this.#end - offset;
    const length = (this.#bytes[offset] ?? 0) | ((this.#bytes[offset + 1] ?? 0) << 8);
    if (length < ATTRIBUTE_HEADER_BYTES || length > left)
      throw new MalformedMessage('a cut netlink attribute');
    return length;
  }
}
