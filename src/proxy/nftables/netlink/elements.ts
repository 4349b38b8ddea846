import { aligned, HOST_ORDER, MAX_ATTRIBUTE_BYTES, NLM_F } from '../../../linux/netlink/writer';
import {
  NFT_MSG,
  NFT_SET_ELEM_INTERVAL_END,
  NFTA_LIST_ELEM,
  NFTA_SET_ELEM,
  NFTA_SET_ELEM_LIST,
} from './constants';
import { beginTableMessage, type TableWriter } from './messages';
import { type Data, hostWord, writeData } from './objects';

/** More than the largest element, which is a verdict with a chain's name. */
const ELEMENT_ROOM_BYTES = 512;
const INDEX_BYTES = 4;

/** Adds elements to one set or deletes them, over as many messages as it takes. */
export class ElementList {
  #open: { message: number; list: number } | undefined;

  constructor(
    private readonly changes: TableWriter,
    private readonly action: 'add' | 'delete',
    private readonly set: string,
  ) {}

  element(key: string, data?: Data, timeoutSeconds?: number): void {
    const { writer } = this.changes;
    this.#makeRoom();
    const start = writer.beginNested(NFTA_LIST_ELEM);
    writeData(writer, NFTA_SET_ELEM.KEY, key);
    if (data !== undefined && this.action === 'add') writeData(writer, NFTA_SET_ELEM.DATA, data);
    if (timeoutSeconds !== undefined) writer.be64(NFTA_SET_ELEM.TIMEOUT, timeoutSeconds * 1000);
    writer.endNested(start);
  }

  /** Both ends go in one message, as the kernel takes a message's last start for a range without an end. */
  interval(start: string, end: Data | undefined): void {
    const { writer } = this.changes;
    this.element(start);
    if (end === undefined) return;
    writer.nested(NFTA_LIST_ELEM, () => {
      writeData(writer, NFTA_SET_ELEM.KEY, end);
      writer.be32(NFTA_SET_ELEM.FLAGS, NFT_SET_ELEM_INTERVAL_END);
    });
  }

  /** One element, `key . position : item`, for each item of `digits` hex digits that `other` doesn't have there. */
  numbered(key: string, items: string, digits: number, other: string): void {
    const padding = '00'.repeat(aligned(digits / 2) - digits / 2);
    if (other === '' && this.action === 'add') {
      this.#addAll(key, items, digits / 2, padding);
      return;
    }
    for (let start = 0; start < items.length; start += digits) {
      const item = items.slice(start, start + digits);
      if (!other.startsWith(item, start)) this.element(key + hostWord(start / digits), item + padding);
    }
  }

  /** These are nearly all of a large batch, so the first is encoded and the rest are altered copies of it. */
  #addAll(key: string, items: string, size: number, padding: string): void {
    const { writer } = this.changes;
    const bytes = Buffer.from(items, 'hex');

    this.#makeRoom();
    const first = writer.beginNested(NFTA_LIST_ELEM);
    const indexAt =
      writeData(writer, NFTA_SET_ELEM.KEY, key + '00'.repeat(INDEX_BYTES)) + key.length / 2 - first;
    const itemAt = writeData(writer, NFTA_SET_ELEM.DATA, items.slice(0, size * 2) + padding) - first;
    writer.endNested(first);
    const length = writer.length - first;

    for (let index = 1, from = size; from < bytes.length; index++) {
      this.#makeRoom();
      const copy = writer.repeat(first, length);
      const { view } = writer;
      view.setUint32(copy + indexAt, index, HOST_ORDER);
      for (let to = copy + itemAt, end = to + size; to < end;) view.setUint8(to++, bytes[from++] ?? 0);
    }
  }

  end(): void {
    if (this.#open === undefined) return;
    this.changes.writer.endNested(this.#open.list);
    this.changes.writer.endMessage(this.#open.message);
    this.#open = undefined;
  }

  #makeRoom(): void {
    const { writer, table } = this.changes;
    if (this.#open && writer.length - this.#open.list < MAX_ATTRIBUTE_BYTES - ELEMENT_ROOM_BYTES) return;
    this.end();
    const message =
      this.action === 'add'
        ? beginTableMessage(writer, table, NFT_MSG.NEWSETELEM, NLM_F.CREATE | NLM_F.EXCL)
        : beginTableMessage(writer, table, NFT_MSG.DELSETELEM, 0);
    writer.string(NFTA_SET_ELEM_LIST.SET, this.set);
    this.#open = { message, list: writer.beginNested(NFTA_SET_ELEM_LIST.ELEMENTS) };
  }
}

export function writeElements(
  changes: TableWriter,
  action: 'add' | 'delete',
  set: string,
  fill: (list: ElementList) => void,
): void {
  const list = new ElementList(changes, action, set);
  fill(list);
  list.end();
}
