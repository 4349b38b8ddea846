/** When each alert fires, by Prometheus's own rule tester. test/install/monitoring.ts has the real daemons' series. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { ALERTS, alertsFile } from '../../../build/alerts';
import { renderChart } from '../../../build/chart';
import { ROOT } from '../../../build/paths';
import { attempt } from '../../lab/command';
import { describeWithTool } from '../../support/tools';

const shipped = readFileSync(join(ROOT, ALERTS), 'utf8');
const { rules } = parse(shipped).groups[0];
const directory = mkdtempSync(join(tmpdir(), 'byway-alerts-'));
afterAll(() => rmSync(directory, { recursive: true }));

/** For each alert, its series: a value or a rise per minute at which it must fire, and one at which it mustn't. */
const CASES = {
  BywayDaemonDown: { 'up{job="byway"}': [0, 1] },
  BywayNoLeader: { byway_controller_leader: [0, 1] },
  BywayPluginNotInPlace: { byway_plugin_in_place: [0, 1] },
  BywayPodsFailToStart: { 'byway_plugin_failures_total{verb="ADD"}': ['0+1', 9] },
  BywaySyncFailing: { byway_sync_failures_total: ['0+1', 9] },
  BywayQueueBacklog: { byway_queue_depth: [101, 100] },
  BywayProgrammingSlow: {
    'byway_programming_duration_seconds_bucket{le="2.5"}': ['0+5', '0+10'],
    'byway_programming_duration_seconds_bucket{le="10"}': ['0+10', '0+10'],
    'byway_programming_duration_seconds_bucket{le="+Inf"}': ['0+10', '0+10'],
  },
  BywayAddressesNotReleased: { 'byway_garbage_total{outcome="failed"}': ['0+1', 9] },
  BywayRulesKeepVanishing: { byway_repairs_total: ['0+1', 9] },
  BywayWatchBehind: { byway_watch_behind: [1, 0] },
  BywayRulesMemoryHigh: { byway_rules_memory_bytes: [1.1e9, 1e9] },
  BywayServicesWithoutBackends: { 'byway_services_without_backends{namespace="a", service="b"}': [1, 0] },
  BywayRangeNearlyFull: {
    'byway_range_addresses_used{range="192.0.2.0/28"}': [10, 10],
    'byway_range_addresses_reserved{range="192.0.2.0/28"}': [3, 2],
    'byway_range_addresses_free{range="192.0.2.0/28"}': [1, 2],
    'byway_range_addresses_used{range="2001:db8::/64"}': [10, 10],
    'byway_range_addresses_reserved{range="2001:db8::/64"}': [3, 2],
    'byway_range_addresses_free{range="2001:db8::/64"}': [1.8e19, 1.8e19],
  },
  BywayPoolNotReady: { byway_pool_ready: [0, 1] },
  BywayPoolNearlyFull: {
    'byway_pool_addresses_used{allocation="Auto", family="IPv4"}': [13, 12],
    'byway_pool_addresses_free{allocation="Auto", family="IPv4"}': [1, 2],
    'byway_pool_addresses_used{allocation="Auto", family="IPv6"}': [13, 12],
    'byway_pool_addresses_free{allocation="Auto", family="IPv6"}': [1e19, 1e19],
    'byway_pool_addresses_used{allocation="Manual", pool="reserved"}': [1, 1],
    'byway_pool_addresses_free{allocation="Manual", pool="reserved"}': [0, 0],
  },
  BywayClaimsPending: { 'byway_claims{phase="Pending"}': [1, 0], 'byway_claims{phase="Bound"}': [1, 1] },
  BywayBalancerDown: { byway_balancer_ready: [0, 1] },
  BywayBalancerDegraded: { byway_balancer_gateways_ready: [1, 3], byway_balancer_gateways_desired: [2, 2] },
  BywayBalancerFlapping: {
    'byway_balancer_failovers_total{cause="failed"}': ['0+0.1', '0+0.066'],
    'byway_balancer_failovers_total{cause="deleted"}': ['0+1', '0+1'],
  },
  BywayBalancerHasSeveralHolders: {
    'byway_gateway_holder{balancer="a", pod="1"}': [1, 1],
    'byway_gateway_holder{balancer="a", pod="2"}': [1, 0],
    'byway_gateway_holder{balancer="b", pod="3"}': [1, 1],
  },
  BywayBgpSessionDown: {
    'byway_gateway_bgp_session_up{pod="1"}': [0, 1],
    'byway_gateway_bgp_session_up{pod="2"}': [1, 1],
  },
  BywayConnectionsNotShared: {
    'byway_gateway_replicas{state="unsynced"}': [1, 0],
    'byway_gateway_replicas{state="synced"}': [1, 1],
  },
};

test(`${ALERTS} is the chart's file, which \`npm run manifest\` copies`, () =>
  expect(shipped).toBe(alertsFile()));

test('each alert fires for its fault, and not short of it', async () => {
  expect(Object.keys(CASES)).toEqual(rules.map(({ alert }) => alert));
  const tests = Object.entries(CASES).flatMap(([alert, inputs]) =>
    [1, 0].map((firing, column) => ({
      interval: '1m',
      input_series: Object.entries(inputs).map(([series, values]) => {
        const value = values[column];
        return { series, values: `${typeof value === 'number' ? `${value}+0` : value}x60` };
      }),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}", alertstate="firing"}) or vector(0)`,
          eval_time: '1h',
          exp_samples: [{ labels: '{}', value: firing }],
        },
      ],
    })),
  );
  const file = join(directory, 'tests.json');
  writeFileSync(file, JSON.stringify({ rule_files: [join(ROOT, ALERTS)], tests }));
  expect(await attempt(['promtool', 'test', 'rules', file])).toMatchObject({ code: 0, stderr: '' });
});

test('docs/observability.md has every alert', () => {
  const page = readFileSync(join(ROOT, 'docs/observability.md'), 'utf8');
  expect(page.match(/(?<=`)Byway\w+(?=`)/g)).toEqual(expect.arrayContaining(Object.keys(CASES)));
});

describeWithTool('helm', "the chart's monitoring", () => {
  const render = (monitoring) =>
    parseAllDocuments(renderChart(['--set-json', `monitoring=${JSON.stringify(monitoring)}`]))
      .map((document) => document.toJS())
      .filter(({ kind }) => /PodMonitor|PrometheusRule|ConfigMap/.test(kind));

  test.each([{}, null, { alerts: null, podMonitors: null, dashboard: null }])('is off with %j', (values) =>
    expect(render(values)).toEqual([]),
  );

  test('takes labels, an interval, alerts to leave out and a place for the dashboard', () => {
    const monitor = { kind: 'PodMonitor', spec: { podMetricsEndpoints: [{ interval: '1m30s' }] } };
    const selected = { metadata: { labels: { release: '1' } } };
    expect(
      render({
        labels: { release: '1' },
        podMonitors: { enabled: true, interval: '1m30s' },
        alerts: { enabled: true, disabled: ['BywayDaemonDown'] },
        dashboard: { enabled: true, namespace: 'grafana', annotations: { folder: 'Network' } },
      }),
    ).toMatchObject([
      {
        metadata: {
          namespace: 'grafana',
          labels: { grafana_dashboard: '1' },
          annotations: { folder: 'Network' },
        },
      },
      ...Array(3).fill({ ...monitor, ...selected }),
      { ...selected, spec: { groups: [{ name: 'byway', rules: rules.slice(1) }] } },
    ]);
  });

  test.each([
    [{ podMonitor: { enabled: true } }, /schema[^]*podMonitor/],
    [{ alerts: true }, /schema[^]*alerts/],
    [{ podMonitors: { interval: '30' } }, /schema[^]*interval/],
    [{ labels: { release: 1 } }, /schema[^]*release/],
    [{ alerts: { enabled: true, disabled: ['DaemonDown'] } }, /no alert DaemonDown, only BywayDaemonDown/],
  ])('refuses %j', (values, words) => expect(() => render(values)).toThrow(words));
});
