import { join } from 'node:path';
import { ROOT } from '../../build/paths';
import { Annotation } from '../../src/model/api/names';
import type { Api, Json } from './api';
import type { Cluster } from './cluster';
import { run } from './command';
import { startTool } from './held-connections';
import { buildProgramImage } from './image';
import type { Client } from './traffic';

/** The chart's default. In the lab it is conda-forge's build. */
export const TRAEFIK_IMAGE = 'traefik:v3.7';
export const HTTP_TOOL = [process.execPath, join(__dirname, 'http-tool.js')];
/** Where `serveHttp` listens. */
export const HTTP_PORTS = { plain: 9080, grpc: 9081 };

export async function importTraefik(cluster: Cluster): Promise<void> {
  await cluster.importImage(
    await buildProgramImage(cluster.directory, 'traefik', `docker.io/library/${TRAEFIK_IMAGE}`),
  );
}

/** Applies or deletes the rights and policies that `ingress.enabled` adds. */
export async function ingressAccess(api: Api, verb: 'apply' | 'delete'): Promise<void> {
  const only = ['policies', 'rbac'].flatMap((name) => ['-s', `templates/ingress-${name}.yaml`]);
  const chart = ['byway', join(ROOT, 'conf/chart'), '-n', 'byway-system', '--set', 'ingress.enabled=true'];
  await api.kubectl([verb, '-f', '-'], { input: await run(['helm', 'template', ...chart, ...only]) });
}

export function ingressClass(name: string, balancerClass = name): Json {
  const parameters = { apiGroup: 'byway.dev', kind: 'LoadBalancerClass', name: balancerClass };
  const spec = { controller: 'byway.dev/ingress', parameters };
  return { apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name }, spec };
}

/** `web` or `web:grpc`. */
export function backend(text: string): Json {
  const [name, port] = text.split(':');
  return { service: { name, port: port ? { name: port } : { number: 80 } } };
}

/** Each route is `host path pathType service`, with `-` for no host. */
export function ingress(
  name: string,
  className: string,
  routes: readonly string[],
  { claim, ...spec }: Json = {},
): Json {
  const rules = routes.map((route) => {
    const [host, path, pathType, service = ''] = route.split(' ');
    return {
      ...(host !== '-' && { host }),
      http: { paths: [{ path, pathType, backend: backend(service) }] },
    };
  });
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { name, annotations: claim ? { [Annotation.Claim]: claim } : {} },
    spec: { ingressClassName: className, ...(rules.length > 0 && { rules }), ...spec },
  };
}

export async function serveHttp(
  where: Pick<Client, 'enter'>,
  name: string,
): Promise<{ stop(): Promise<void> }> {
  const { nextLine, stop } = startTool(where, [...HTTP_TOOL, 'serve', name]);
  await nextLine();
  return { stop };
}

/** Resolves to the function that ends it. */
export async function startHttpLoad(
  where: Pick<Client, 'enter'>,
  url: string,
  host: string,
): Promise<() => Promise<{ answers: Record<string, number>; failures: string[] }>> {
  const { nextLine, stop } = startTool(where, [...HTTP_TOOL, 'load', url, host]);
  await nextLine();
  return async () => JSON.parse((await Promise.all([nextLine(), stop()]))[0]);
}

/** A new self-signed certificate, whose subject is `CN=<subject>`. */
export async function tlsSecret(name: string, subject: string, hosts: readonly string[]): Promise<Json> {
  const pem = await run([
    ...'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout - -subj'.split(
      ' ',
    ),
    `/CN=${subject}`,
    '-addext',
    `subjectAltName=${hosts.map((host) => `DNS:${host}`).join()}`,
  ]);
  const [key, certificate] = pem.match(/-----BEGIN[^]*?-----END.*\n/g) ?? [];
  const stringData = { 'tls.key': key, 'tls.crt': certificate };
  return { apiVersion: 'v1', kind: 'Secret', type: 'kubernetes.io/tls', metadata: { name }, stringData };
}
