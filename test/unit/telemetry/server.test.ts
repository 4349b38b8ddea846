import { parseListenAddress } from '../../../src/telemetry/listen-address';
import { serveTelemetry } from '../../../src/telemetry/server';
import { testTelemetry } from '../../support/daemon';

test('serves metrics, health, and readiness once every condition is met', async () => {
  const telemetry = testTelemetry();
  const server = await serveTelemetry({ host: '127.0.0.1', port: 0 }, telemetry);
  const { port } = server.address();
  const get = async (path) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`);
    return `${response.status} ${await response.text()}`;
  };
  try {
    expect(await get('/healthz')).toBe('200 ok\n');
    expect(await get('/readyz')).toBe('503 waiting for: start-up\n');
    telemetry.readiness.set('caches', false);
    expect(await get('/readyz')).toBe('503 waiting for: caches\n');
    telemetry.readiness.set('caches', true);
    expect(await get('/readyz?verbose')).toBe('200 ok\n');
    telemetry.metrics.counter('things_total', 'Things.').inc();
    expect(await get('/metrics')).toMatch(/^process_resident_memory_bytes [^]*^byway_things_total 1$/m);
    expect(await get('/')).toMatch(/^404/);
    await expect(serveTelemetry({ host: '127.0.0.1', port }, testTelemetry())).rejects.toThrow(
      '--metrics-address',
    );
    expect(telemetry.logs).toEqual([
      { level: 'info', time: expect.any(String), port, msg: expect.any(String) },
    ]);
  } finally {
    server.close().closeAllConnections();
  }
});

test.each([
  ['9090', { port: 9090 }],
  [':9090', { port: 9090 }],
  ['127.0.0.1:9090', { host: '127.0.0.1', port: 9090 }],
  ['[::1]:9090', { host: '::1', port: 9090 }],
  ['::1:9090', undefined],
  ['localhost', undefined],
  [':65536', undefined],
])('reads the address %s', (text, address) => expect(parseListenAddress(text)).toEqual(address));
