/** Traefik's static configuration. The chart's admission policy allows the controller these arguments and no others. */
import { Label } from '../../model/api/names';

export const ProxyPort = { Web: 8000, WebSecure: 8443, Ping: 8081, Ready: 8082 } as const;
/** Traefik answers `/ping` before it has read any Ingress. On this entry point it takes one of them to get there. */
export const READY_ENTRY_POINT = 'ready';

/** A busy connection is asked to close at this age, so that none is left when a stopping proxy closes the idle ones. */
const KEEP_ALIVE_SECONDS = 15;
/** How long a stopping proxy goes on as before, while gateways learn of it and connections age. */
export const LINGER_SECONDS = KEEP_ALIVE_SECONDS + 5;
/** How long it then waits for requests to end. */
export const DRAIN_SECONDS = 30;

/** The value of `kubernetes.io/ingress.class` on the copies. No IngressClass can have this name. */
export const COPY_CLASS = 'byway.dev/copy';

export function traefikArguments(namespace: string, group: string): string[] {
  const entryPoint = (name: string, port: number): string[] =>
    [
      `address=:${port}`,
      'asDefault=true',
      `transport.keepAliveMaxTime=${KEEP_ALIVE_SECONDS}s`,
      `transport.lifeCycle.graceTimeOut=${DRAIN_SECONDS}s`,
      // It limits a whole request. The default of a minute ends gRPC streams and slow uploads.
      'transport.respondingTimeouts.readTimeout=1h',
    ].map((setting) => `--entryPoints.${name}.${setting}`);
  const provider = [
    `namespaces=${namespace}`,
    `labelSelector=${Label.IngressProxy}=${group}`,
    `ingressClass=${COPY_CLASS}`,
    'disableClusterScopeResources=true',
    'strictPrefixMatching=true',
    // A path without backends then answers 503. It would otherwise fall to a shorter path's Service.
    'allowEmptyServices=true',
    'allowExternalNameServices=true',
  ];
  return [
    '--global.checkNewVersion=false',
    '--global.sendAnonymousUsage=false',
    ...entryPoint('web', ProxyPort.Web),
    ...entryPoint('websecure', ProxyPort.WebSecure),
    '--entryPoints.websecure.http.tls=true',
    `--entryPoints.${READY_ENTRY_POINT}.address=:${ProxyPort.Ready}`,
    `--entryPoints.ping.address=127.0.0.1:${ProxyPort.Ping}`,
    '--ping.entryPoint=ping',
    // With the default of 2 s, a backend that stops gets requests for that long.
    '--providers.providersThrottleDuration=50ms',
    ...provider.map((setting) => `--providers.kubernetesIngress.${setting}`),
  ];
}
