/** The chart's PodMonitors, alerts and dashboard, tried on a cluster that runs Byway from its image. */
import { parseAllDocuments } from 'yaml';
import { renderChart } from '../../build/chart';
import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { run } from '../lab/command';
import { attachment, service } from '../lab/manifests';
import { ask } from '../lab/traffic';
import { eventually } from '../support/eventually';
import { describeWithTool } from '../support/tools';
import { startPrometheus } from './prometheus';

const PATIENCE = { timeoutMs: 60_000, intervalMs: 500 };
const SELECTORS = /\b(byway_\w+|up|process_\w+)(\{[^}]*\})?/g;

/** `scene` gives a tenant whose only balancer, `life-1`, serves `host` at `question` from a pool of 14 addresses. */
export function describeMonitoring(cluster, scene) {
  describeWithTool('prometheus', "the chart's monitoring", () => {
    let prometheus, rules, dashboard;
    const valueOf = async (query) => (await prometheus.query(query))[0]?.value;
    const until = (query, value) =>
      eventually(async () => expect(await valueOf(query)).toBe(value), PATIENCE);

    beforeAll(async () => {
      const ipam = { type: 'byway', range: '198.51.100.0/28' };
      await scene().tenant.apply(attachment('spare', { type: 'macvlan', master: 'data0', ipam }));
      const parts = ['podMonitors', 'alerts', 'dashboard'].map(
        (part) => `--set=monitoring.${part}.enabled=true`,
      );
      const objects = parseAllDocuments(renderChart(parts)).map((document) => document.toJS());
      const ofKind = (wanted) => objects.filter(({ kind }) => kind === wanted);
      rules = ofKind('PrometheusRule')[0].spec;
      dashboard = JSON.parse(ofKind('ConfigMap')[0].data['byway.json']);
      prometheus = await startPrometheus(cluster, ofKind('PodMonitor'), rules);
    });
    afterAll(() => prometheus?.stop());

    test('Prometheus scrapes every daemon, and their figures are the true ones', async () => {
      const { host, question } = scene();
      for (const container of ['agent', 'controller', 'gateway'])
        await until(`sum(up{job="byway", container="${container}", node=~"n[12]"})`, 2);
      await until('sum(byway_balancer_gateways_ready{balancer="life-1", class="life"})', 2);
      await until('sum(byway_gateway_holder{balancer="life-1"})', 1);
      await until('sum(byway_pool_addresses_used{pool="life", family="IPv4"})', 1);
      await until('sum(byway_pool_addresses_free{pool="life", family="IPv4"})', 13);
      await until('sum(byway_range_addresses_free{range="198.51.100.0/28"})', 14);
      await until('count(byway_rules_memory_bytes > 0)', 2);

      const sent = 'sum(byway_gateway_packets_total{direction="transmit"})';
      const before = await eventually(async () => (await valueOf(sent)) ?? false);
      expect((await ask(host, question, 300)).failures).toEqual([]);
      // More than VRRP sends in the time that this may take.
      await until(`${sent} > bool ${before + 300 * 6}`, 1);
      await until('sum(byway_gateway_connections) >= bool 300', 1);
    });

    test("promtool finds no fault in the metrics' names and help", async () => {
      const { activeTargets } = await prometheus.get('targets');
      for (const { scrapeUrl } of activeTargets) {
        const text = await cluster.nodes[0].run(['curl', '-sS', scrapeUrl]);
        const input = `${text.match(/^(# \w+ )?byway_.*/gm).join('\n')}\n`;
        expect(await run(['promtool', 'check', 'metrics'], { input })).toBe('');
      }
      expect(activeTargets).toHaveLength(6);
    });

    test('each query of the dashboard has an answer, and each alert has the series that it reads', async () => {
      const panels = dashboard.panels.flatMap(({ targets = [] }) => targets);
      const alerts = rules.groups[0].rules.map(({ expr }) => expr);
      expect(Math.min(panels.length, alerts.length)).toBeGreaterThan(15);
      for (const { expr, legendFormat = '' } of panels) {
        const labels = legendFormat.match(/(?<=\{\{)\w+/g) ?? [];
        await eventually(async () => {
          const [sample = {}] = await prometheus.query(expr.replaceAll('$__rate_interval', '1m'));
          expect({ expr, has: Object.keys(sample) }).toEqual({
            expr,
            has: expect.arrayContaining(['value', ...labels]),
          });
        });
      }
      // This balancer has no BGP peer. The gateways' own tests read that series.
      const selectors = alerts
        .join(' ')
        .match(SELECTORS)
        .filter((each) => each !== 'byway_gateway_bgp_session_up');
      for (const selector of new Set(selectors))
        expect({ selector, found: (await prometheus.query(selector)).length > 0 }).toEqual({
          selector,
          found: true,
        });
      const [group] = (await prometheus.get('rules')).groups;
      expect(group.rules.filter(({ health }) => health !== 'ok')).toEqual([]);
    });

    test('a Service without backends raises its alert, and a healthy cluster no other', async () => {
      const { tenant } = scene();
      const count = (await valueOf('sum(last_over_time(byway_services_without_backends[1m]))')) + 1;
      await tenant.apply(service('nobody'));
      // One write that lost a race is enough to make an alert on a rate pending.
      const onRates = rules.groups[0].rules
        .filter(({ expr }) => expr.includes('['))
        .map(({ alert }) => alert);
      await eventually(async () => {
        const { alerts } = await prometheus.get('alerts');
        expect(alerts.filter(({ labels }) => !onRates.includes(labels.alertname))).toMatchObject([
          {
            labels: { alertname: 'BywayServicesWithoutBackends' },
            annotations: { summary: `Services without a backend on ${tenant.namespace}: ${count}` },
          },
        ]);
      });
    });

    test('a failover is counted once, and leaves an Event', async () => {
      const { active } = (await cluster.get('/apis/byway.dev/v1alpha1/loadbalancers/life-1')).status;
      const failovers = 'sum(byway_balancer_failovers_total{cause="deleted"})';
      await until(failovers, 0);
      await cluster.kubectl(['delete', 'pod', '-n', GATEWAY_NAMESPACE, active, '--wait=false']);
      await until(failovers, 1);
      await until(`sum(byway_gateway_takeovers_total{pod!="${active}"}) > bool 0`, 1);
      expect(await cluster.kubectl(['describe', 'loadbalancer', 'life-1'])).toMatch(
        new RegExp(`Warning +Failover .* took over from ${active} on node n\\d, which was deleted`),
      );
    });
  });
}
