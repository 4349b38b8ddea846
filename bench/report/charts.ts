import { GROWTH, HEADLINES } from '../rows';
import { BYWAY, BYWAY_IPTABLES } from '../cluster/proxies';
import { type BarGroup, barChart } from './bar-chart';
import { LIMIT_MS } from './result';
import type { Results } from './saved-results';
import { grown, GROWN, titleOf } from './tables';
import { factor, figure } from './format';

const LEGEND = ['Byway', 'Peer', 'Byway with iptables'];

interface Value {
  readonly series: number;
  readonly value: number;
  readonly label: string;
}

function group(title: string, values: readonly Value[], longest: number): BarGroup {
  return {
    title,
    bars: values.map(({ value, ...bar }) => ({ ...bar, length: Math.min(1, value / (longest || 1)) })),
  };
}

export function headlineChart(results: Results): string {
  const groups = HEADLINES.flatMap((row) => {
    const result = results[row.name];
    if (result === undefined) return [];
    const values = [BYWAY.name, result.peer, BYWAY_IPTABLES.name].flatMap((name = '', series) => {
      const median = result.contenders[name]?.median;
      if (median === undefined) return [];
      const label = figure(median, row.unit) + (name === result.peer ? `, ${name}` : '');
      return { series, value: median ?? LIMIT_MS, label };
    });
    return group(titleOf(row), values, Math.max(...values.map(({ value }) => value)));
  });
  return barChart(
    'Medians, each row to its own scale: shorter is better, except for throughput',
    LEGEND,
    groups,
  );
}

export function growthChart(results: Results): string {
  const measured = GROWTH.flatMap(({ of, from, to }) => {
    const [small, large] = [results[from.name], results[to.name]];
    if (!small || !large) return [];
    const values = [BYWAY.name, large.peer, BYWAY_IPTABLES.name].flatMap((name, series) => {
      const pair = grown(small, large, name);
      return pair ? { series, value: pair[1] / pair[0], label: factor(pair[1] / pair[0]) } : [];
    });
    return { title: `${GROWN[of]} × 10: ${from.work}`, values };
  });
  const longest = Math.max(10, ...measured.flatMap(({ values }) => values.map(({ value }) => value)));
  const groups = measured.map(({ title, values }) => group(title, values, longest));
  return barChart('How much the median grows with ten times the work: 10× is in proportion', LEGEND, groups);
}
