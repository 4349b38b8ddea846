import { describeScale, GROWTH, HEADLINES, type Row } from '../rows';
import { BYWAY, BYWAY_IPTABLES } from '../cluster/proxies';
import type { Result } from './result';
import type { Results, Saved } from './saved-results';
import { factor, figure, ratioOf, verdictOf } from './format';

export const GROWN = {
  services: 'Services',
  endpoints: 'Endpoints',
  pods: 'Pods',
  policies: 'Policies with their peers',
};

export const titleOf = ({ work, scale }: Row): string =>
  scale.services > 1 ? `${work}, ${describeScale(scale)}` : work;

function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function cell({ contenders, unit }: Result, name = ''): string {
  const summary = contenders[name];
  if (summary === undefined) return '';
  const { median, p99, samples } = summary;
  return samples > 1 ? `${figure(median, unit)} (${figure(p99, unit)})` : figure(median, unit);
}

export function headlineTable({ hardware, rows }: Saved): string {
  const lines = HEADLINES.flatMap((row) => {
    const result = rows[row.name];
    if (result === undefined) return [];
    const peer = result.peer ? `${cell(result, result.peer)}, ${result.peer}` : '';
    const cells = [cell(result, BYWAY.name), peer, ratioOf(result), verdictOf(row, result)];
    return [[titleOf(row), ...cells, cell(result, BYWAY_IPTABLES.name)]];
  });
  const { processor, cores, memoryGib, software } = hardware;
  return [
    `Measured on ${cores} cores of ${processor} with ${memoryGib} GiB: ${software}.`,
    table(['Work', 'Byway', 'Peer', 'Ratio', 'Target', 'Byway with iptables'], lines),
  ].join('\n\n');
}

/** The medians before and after a growth. The peer is the better one after it. */
export function grown(from: Result, to: Result, name = ''): readonly [number, number] | undefined {
  const [before, after] = [from, to].map(({ contenders }) => contenders[name]?.median);
  return before && after ? [before, after] : undefined;
}

export function growthTable(results: Results): string {
  const lines = GROWTH.flatMap(({ of, from, to }) => {
    const [small, large] = [results[from.name], results[to.name]];
    if (!small || !large) return [];
    const cells = [BYWAY.name, large.peer, BYWAY_IPTABLES.name].map((name) => {
      const pair = grown(small, large, name);
      return pair
        ? `${pair.map((value) => figure(value, from.unit)).join(' → ')} (${factor(pair[1] / pair[0])})`
        : '';
    });
    return [[`${GROWN[of]}, ${from.scale[of]} → ${to.scale[of].toLocaleString('en')}`, from.work, ...cells]];
  });
  return table(['Tenfold', 'Work', 'Byway', 'Peer', 'Byway with iptables'], lines);
}
