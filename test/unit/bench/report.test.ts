import { headlineChart } from '../../../bench/report/charts';
import { fillIn } from '../../../bench/report/markers';
import { resultOf, summarise } from '../../../bench/report/result';
import { growthTable, headlineTable } from '../../../bench/report/tables';
import { ROWS } from '../../../bench/rows';

const hardware = { processor: 'P', cores: 2, memoryGib: 4, software: 'S' };

function measured(name, samples) {
  const row = ROWS.find((candidate) => candidate.name === name)!;
  return { [name]: { measuredAt: '', ...resultOf(row, new Map(Object.entries(samples))) } };
}

/** As a later run reads them. */
const saved = (rows) => JSON.parse(JSON.stringify({ hardware, rows }));

test('the median and p99 go by rank', () => {
  const descending = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect(summarise(descending)).toEqual({ samples: 200, median: 100.5, p99: 198, worst: 200 });
  expect(summarise([9, 100, 10])).toEqual({ samples: 3, median: 10, p99: 100, worst: 100 });
});

test.each([
  ['kube-proxy-nftables', { 'kube-proxy-nftables': [10], 'kube-proxy-iptables': [40] }],
  ['kube-proxy-iptables', { 'kube-proxy-nftables': [Infinity], 'kube-proxy-iptables': [10] }],
])('the faster mode, %s, is the peer', (peer, peers) => {
  const rows = measured('change-10', { byway: [6], 'byway-iptables': [1], ...peers });
  expect(rows['change-10']).toMatchObject({ peer, ratio: 0.6, met: false });
});

test('a peer that ran into the limit gives a bound, not a figure', () => {
  const rows = measured('start-5000', { byway: [4500], 'kube-proxy-iptables': [Infinity] });
  expect(headlineTable(saved(rows))).toContain(
    '| 4.5 s | > 90 s, kube-proxy-iptables | < 0.05× | ≤ 0.1×: met |',
  );
  expect(headlineChart(saved(rows).rows)).toContain('&#62; 90 s');
});

test('Byway misses a target if it runs into the limit itself', () => {
  const rows = measured('start-5000', { byway: [Infinity], 'kube-proxy-iptables': [Infinity] });
  expect(rows['start-5000']).toMatchObject({ ratio: undefined, met: false });
});

test('an absolute target is for the worst sample', () => {
  expect(measured('peak-1000', { byway: [40, 40, 46] })['peak-1000'].met).toBe(false);
});

test('growth is shown once both of its ends are measured', () => {
  const small = measured('add-100', { byway: [20] });
  expect(growthTable(small)).not.toContain('ADD');
  expect(growthTable({ ...small, ...measured('add-1000', { byway: [50] }) })).toContain(
    '20 ms → 50 ms (2.5×)',
  );
});

test('the prose around the markers is kept', () => {
  const page = 'before\n<!-- a -->\nold\n<!-- /a -->\nafter';
  expect(fillIn(page, 'a', '$& new')).toBe('before\n<!-- a -->\n\n$& new\n\n<!-- /a -->\nafter');
  expect(() => fillIn(page, 'b', '')).toThrow('lacks the markers');
});
