const WireType = { Varint: 0, Fixed64: 1, Bytes: 2, Fixed32: 5 } as const;

/** Every value of one string or message field in a Protocol Buffers message. */
export function bytesFields(message: Buffer, fieldNumber: number): Buffer[] {
  const values: Buffer[] = [];
  let offset = 0;
  const take = (length: number): Buffer => {
    if (length > message.length - offset) throw new Error('a protobuf message ends early');
    return message.subarray(offset, (offset += length));
  };
  const varint = (): number => {
    let value = 0;
    for (let shift = 0; shift < 70; shift += 7) {
      const byte = take(1).readUInt8();
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw new Error('a protobuf number is too long');
  };
  while (offset < message.length) {
    const tag = varint();
    const type = tag % 8;
    if (type === WireType.Bytes) {
      const value = take(varint());
      if (Math.floor(tag / 8) === fieldNumber) values.push(value);
    } else if (type === WireType.Varint) varint();
    else if (type === WireType.Fixed64) take(8);
    else if (type === WireType.Fixed32) take(4);
    else throw new Error(`unknown protobuf wire type ${type}`);
  }
  return values;
}

export function textField(message: Buffer, fieldNumber: number): string {
  return bytesFields(message, fieldNumber).at(-1)?.toString() ?? '';
}
