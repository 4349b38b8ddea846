/** Netlink's own headers are in host order, and Byway runs on little-endian machines only. */
export const HOST_ORDER = true;
export const MESSAGE_HEADER_BYTES = 16;
export const ATTRIBUTE_HEADER_BYTES = 4;
export const MAX_ATTRIBUTE_BYTES = 0xffff;
export const NLA_F_NESTED = 0x8000;

export const NLM_F = {
  REQUEST: 0x1,
  DUMP_INTR: 0x10,
  DUMP: 0x300,
  EXCL: 0x200,
  CREATE: 0x400,
  APPEND: 0x800,
} as const;

export function aligned(length: number): number {
  return (length + 3) & ~3;
}

/** Appends netlink messages to one growing buffer, so that a large batch leaves no garbage behind. */
export class Writer {
  #buffer = Buffer.alloc(1024);
  #view = new DataView(this.#buffer.buffer, this.#buffer.byteOffset);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  /** What was written so far. It is a view, valid until the next write. */
  get bytes(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  /** For patching what was written. Valid until the next write. */
  get view(): DataView {
    return this.#view;
  }

  /** Starts again in the same buffer. */
  clear(): void {
    this.#buffer.fill(0, 0, this.#length);
    this.#length = 0;
  }

  /** Adds zeroes, padded to netlink's alignment, and returns their offset. */
  reserve(length: number): number {
    const offset = this.#length;
    this.#length += aligned(length);
    if (this.#length > this.#buffer.length) {
      const larger = Buffer.alloc(Math.max(this.#length, this.#buffer.length * 2));
      larger.set(this.#buffer);
      this.#buffer = larger;
      this.#view = new DataView(larger.buffer, larger.byteOffset);
    }
    return offset;
  }

  /** Adds bytes as they are, and returns their offset. */
  raw(bytes: ArrayLike<number>): number {
    const offset = this.reserve(bytes.length);
    this.#buffer.set(bytes, offset);
    return offset;
  }

  /** Adds a copy of something written before, and returns the offset of the copy. */
  repeat(offset: number, length: number): number {
    const copy = this.reserve(length);
    this.#buffer.copyWithin(copy, offset, offset + length);
    return copy;
  }

  /** A 32-bit field of a message's fixed header. */
  word(value: number): void {
    const offset = this.reserve(4);
    this.#view.setUint32(offset, value, HOST_ORDER);
  }

  /** Starts a request, for `endMessage` to finish. */
  beginMessage(type: number, flags: number): number {
    const start = this.reserve(MESSAGE_HEADER_BYTES);
    this.#view.setUint16(start + 4, type, HOST_ORDER);
    this.#view.setUint16(start + 6, flags | NLM_F.REQUEST, HOST_ORDER);
    return start;
  }

  endMessage(start: number): void {
    this.#view.setUint32(start, this.#length - start, HOST_ORDER);
  }

  message(type: number, flags: number, body: () => void): void {
    const start = this.beginMessage(type, flags);
    body();
    this.endMessage(start);
  }

  /** Starts a nested attribute, for `endNested` to finish. */
  beginNested(type: number): number {
    return this.#attribute(type | NLA_F_NESTED, 0) - ATTRIBUTE_HEADER_BYTES;
  }

  endNested(start: number): void {
    const length = this.#length - start;
    if (length > MAX_ATTRIBUTE_BYTES) throw new RangeError(`a netlink attribute of ${length} bytes`);
    this.#view.setUint16(start, length, HOST_ORDER);
  }

  nested(type: number, body: () => void): void {
    const start = this.beginNested(type);
    body();
    this.endNested(start);
  }

  /** Returns the offset of the value. */
  hex(type: number, digits: string): number {
    const offset = this.#attribute(type, digits.length / 2);
    this.#buffer.write(digits, offset, 'hex');
    return offset;
  }

  binary(type: number, bytes: ArrayLike<number>): void {
    const offset = this.#attribute(type, bytes.length);
    this.#buffer.set(bytes, offset);
  }

  /** A C string. Names in the kernel are bytes, and ours are ASCII. */
  string(type: number, text: string): void {
    const offset = this.#attribute(type, text.length + 1);
    this.#buffer.write(text, offset, 'latin1');
  }

  u32(type: number, value: number): void {
    const offset = this.#attribute(type, 4);
    this.#view.setUint32(offset, value, HOST_ORDER);
  }

  u64(type: number, value: number): void {
    const offset = this.#attribute(type, 8);
    this.#view.setBigUint64(offset, BigInt(value), HOST_ORDER);
  }

  be16(type: number, value: number): void {
    const offset = this.#attribute(type, 2);
    this.#view.setUint16(offset, value);
  }

  be32(type: number, value: number): void {
    const offset = this.#attribute(type, 4);
    this.#view.setUint32(offset, value);
  }

  be64(type: number, value: number): void {
    const offset = this.#attribute(type, 8);
    this.#view.setBigUint64(offset, BigInt(value));
  }

  #attribute(type: number, length: number): number {
    const start = this.reserve(ATTRIBUTE_HEADER_BYTES + length);
    this.#view.setUint16(start, ATTRIBUTE_HEADER_BYTES + length, HOST_ORDER);
    this.#view.setUint16(start + 2, type, HOST_ORDER);
    return start + ATTRIBUTE_HEADER_BYTES;
  }
}

/** The bytes of whatever `write` adds to a new writer. */
export function encode(write: (writer: Writer) => void): Buffer {
  const writer = new Writer();
  write(writer);
  return writer.bytes;
}
