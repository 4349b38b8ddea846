import { printable } from '../../model/problem';

export type Tone = 'good' | 'bad' | 'caution' | 'faint' | 'strong';

/** Raw text. Only `render` makes it fit for a terminal, so no drawing can forget to. */
export type Span = string | { readonly text: string; readonly tone: Tone };
export type Line = readonly Span[];

const SGR_CODE: Record<Tone, number> = { strong: 1, faint: 2, bad: 31, good: 32, caution: 33 };

export function toned(tone: Tone, text: string): Span {
  return { text, tone };
}

export function widthOf(span: Span): number {
  return printable(typeof span === 'string' ? span : span.text).length;
}

export function render(lines: readonly Line[], colour: boolean): string {
  const paint = (span: Span): string => {
    if (typeof span === 'string') return printable(span);
    const text = printable(span.text);
    return colour && text !== '' ? `\x1b[${SGR_CODE[span.tone]}m${text}\x1b[0m` : text;
  };
  return lines.map((line) => `${line.map(paint).join('').trimEnd()}\n`).join('');
}

/** Joins the blocks that aren't empty, with a blank line between two. */
export function paragraphs(...blocks: readonly (readonly Line[])[]): Line[] {
  return blocks
    .filter((block) => block.length > 0)
    .flatMap((block, index) => (index === 0 ? block : [[], ...block]));
}

/** Breaks at spaces. A word that is too long gets a line to itself. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(`${last} ${word}`) <= width)
      lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}
