import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { API_URL } from '../lab/addresses';
import type { Json } from '../lab/api';
import type { Cluster } from '../lab/cluster';
import { flags } from '../lab/control-plane';
import { Daemon } from '../lab/daemon';

const ADDRESS = '127.0.0.1:9090';

/** A real Prometheus on the first node, set up from PodMonitors and a PrometheusRule's spec. */
export async function startPrometheus(cluster: Cluster, podMonitors: readonly Json[], rules: Json) {
  const node = cluster.nodes[0]!;
  const file = (name: string, content: Json) => {
    writeFileSync(join(node.directory, name), JSON.stringify(content));
    return join(node.directory, name);
  };
  const kubeconfig = cluster.pki.writeKubeconfig('prometheus', API_URL, cluster.pki.files('admin'));
  const config = file('prometheus.json', {
    global: { scrape_interval: '2s', evaluation_interval: '1s' },
    rule_files: [file('rules.json', rules)],
    scrape_configs: podMonitors.map((monitor) => scrapeConfigOf(monitor, kubeconfig)),
  });
  const daemon = new Daemon(node, 'prometheus');
  const storage = join(node.directory, 'tsdb');
  await daemon.start([
    'prometheus',
    ...flags({ 'config.file': config, 'storage.tsdb.path': storage, 'web.listen-address': ADDRESS }),
  ]);
  const get = async (path: string): Promise<Json> => {
    const answer = JSON.parse(await node.run(['curl', '-sS', `http://${ADDRESS}/api/v1/${path}`]));
    if (answer.status !== 'success') throw new Error(`${decodeURIComponent(path)}: ${answer.error}`);
    return answer.data;
  };
  await daemon.waitUntil(() => get('rules'));
  return {
    get,
    /** Each sample as its labels and `value`. */
    query: async (text: string): Promise<Json[]> =>
      (await get(`query?query=${encodeURIComponent(text)}`)).result.map(({ metric, value }: Json) => ({
        ...metric,
        value: Number(value[1]),
      })),
    stop: () => daemon.kill(),
  };
}

/** What the Prometheus Operator makes of the fields that the chart uses. Neither Debian nor conda-forge has it. */
function scrapeConfigOf({ metadata: { namespace, name }, spec }: Json, kubeconfig: string): Json {
  const [{ port, honorLabels = false, relabelings }] = spec.podMetricsEndpoints;
  const { matchLabels = {}, matchExpressions = [] } = spec.selector;
  const label = [
    ...Object.entries(matchLabels).map((pair) => pair.join('=')),
    ...matchExpressions.map(({ key, operator }: Json) => (operator === 'Exists' ? key : 'unsupported!')),
  ].join();
  const meta = (suffix: string) => [`__meta_kubernetes_${suffix}`];
  return {
    job_name: `podMonitor/${namespace}/${name}/0`,
    honor_labels: honorLabels,
    kubernetes_sd_configs: [
      {
        role: 'pod',
        kubeconfig_file: kubeconfig,
        namespaces: { names: [namespace] },
        selectors: [{ role: 'pod', label }],
      },
    ],
    relabel_configs: [
      { action: 'keep', source_labels: meta('pod_container_port_name'), regex: port },
      { source_labels: meta('namespace'), target_label: 'namespace' },
      { source_labels: meta('pod_container_name'), target_label: 'container' },
      { source_labels: meta('pod_name'), target_label: 'pod' },
      { target_label: 'job', replacement: `${namespace}/${name}` },
      ...relabelings.map(({ sourceLabels, targetLabel, ...rest }: Json) => ({
        source_labels: sourceLabels,
        target_label: targetLabel,
        ...rest,
      })),
    ],
  };
}
