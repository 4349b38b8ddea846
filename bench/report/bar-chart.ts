export interface Bar {
  /** Its place in the legend. */
  readonly series: number;
  /** From 0 to 1. */
  readonly length: number;
  readonly label: string;
}

export interface BarGroup {
  readonly title: string;
  readonly bars: readonly Bar[];
}

const COLOURS = ['#0072b2', '#8c8c8c', '#9ccbea'];
const WIDTH = 860;
const MARGIN = 16;
const BARS_X = 400;
const LONGEST = 260;
const BAR_HEIGHT = 14;
const GAP = 12;

const escaped = (text: string): string => text.replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const text = (x: number, y: number, content: string, more = ''): string =>
  `<text x="${x}" y="${y}"${more}>${escaped(content)}</text>`;
const box = (x: number, y: number, width: number, series: number): string =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR_HEIGHT - 2}" fill="${COLOURS[series] ?? ''}"/>`;

/** Groups of horizontal bars, as SVG. */
export function barChart(title: string, legend: readonly string[], groups: readonly BarGroup[]): string {
  const shapes = [text(MARGIN, 26, title, ' font-size="14" font-weight="bold"')];
  legend.forEach((name, series) => {
    const x = MARGIN + series * 110;
    shapes.push(box(x, 38, 12, series), text(x + 17, 48, name));
  });
  let y = 68;
  for (const { title: name, bars } of groups) {
    shapes.push(text(BARS_X - 10, y + (bars.length * BAR_HEIGHT) / 2 + 3, name, ' text-anchor="end"'));
    for (const { series, length, label } of bars) {
      const width = Math.max(1, Math.round(length * LONGEST));
      shapes.push(box(BARS_X, y, width, series), text(BARS_X + width + 6, y + 10, label, ' font-size="11"'));
      y += BAR_HEIGHT;
    }
    y += GAP;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" font-family="sans-serif" font-size="12" role="img">`,
    `<title>${escaped(title)}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
