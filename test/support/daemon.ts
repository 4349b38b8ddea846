import { connect } from '../../src/kube/client';
import { createLogger } from '../../src/telemetry/log';
import { Metrics } from '../../src/telemetry/metrics';
import { Readiness } from '../../src/telemetry/readiness';

/** A daemon's telemetry, with its log lines kept in `logs`. */
export function testTelemetry() {
  const logs = [];
  const log = createLogger('debug', { write: (line) => void logs.push(JSON.parse(line)) });
  return { log, logs, metrics: new Metrics(), readiness: new Readiness() };
}

export async function testDaemon(kubeconfig) {
  return { ...testTelemetry(), client: await connect({ kubeconfig }, {}) };
}

/** Starts a loop, and returns a function that stops it and waits for its end. */
export function background(loop) {
  const stop = new AbortController();
  const running = loop(stop.signal);
  return () => {
    stop.abort();
    return running;
  };
}

/** The sum of a counter's or gauge's samples that have these labels. */
export async function metric({ metrics }, name, labels = {}) {
  const [family] = (await metrics.registry.getMetricsAsJSON()).filter((each) => name.startsWith(each.name));
  return family.values
    .filter((sample) => (sample.metricName ?? family.name) === name)
    .filter((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
    .reduce((sum, sample) => sum + sample.value, 0);
}
