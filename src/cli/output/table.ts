import { toned, widthOf, type Line, type Span } from './line';

export interface Column<Row> {
  readonly title: string;
  /** Shown only with `-o wide`. */
  readonly wide?: boolean;
  /** Nothing is drawn as a dash, so that every row has as many fields as the heading. */
  cell(row: Row, wide: boolean): Span | number | undefined;
}

const GAP = 3;

/** A table as kubectl draws it. Without rows it is nothing. */
export function drawTable<Row>(columns: readonly Column<Row>[], rows: readonly Row[], wide: boolean): Line[] {
  if (rows.length === 0) return [];
  const shown = columns.filter((column) => wide || !column.wide);
  return align([
    shown.map(({ title }) => toned('strong', title)),
    ...rows.map((row) => shown.map((column) => spanOf(column.cell(row, wide)))),
  ]);
}

/** Pads each cell to the widest of its column. */
export function align(rows: readonly Line[]): Line[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, widthOf(cell))));
  return rows.map((row) =>
    row.flatMap((cell, at) => [cell, ' '.repeat((widths[at] ?? 0) - widthOf(cell) + GAP)]),
  );
}

function spanOf(value: Span | number | undefined): Span {
  if (value === undefined || value === '') return toned('faint', '-');
  return typeof value === 'number' ? String(value) : value;
}
