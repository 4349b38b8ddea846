import type { Pod } from '../../kube/objects';
import { GATEWAY_STATE_DIR, PASSWORDS_DIR } from '../../model/api/balancer';
import type { GatewaySpec } from '../../model/api/balancer-specs';
import type { BgpSpec } from '../../model/api/bgp';
import { Label } from '../../model/api/names';

/** Where gateway pods get their program. */
export interface GatewayImage {
  readonly name: string;
  readonly pullPolicy: string;
  readonly pullSecrets: readonly string[];
}

export interface GatewayPodOptions {
  readonly balancer: string;
  readonly image: GatewayImage;
  readonly gateway: GatewaySpec;
  /** In the pod and not in the balancer's status, so that a wrong change reaches one gateway only. */
  readonly bgp?: BgpSpec;
  /** The attachment's device. */
  readonly resourceName?: string;
}

const USER = 65532;
const HEALTH_PORT = 9464;
/** Kubernetes gives a user other than root no capability that lasts past an exec. This copy of setpriv does. */
const KEEP_CAPABILITIES = [
  'setpriv-net',
  '--inh-caps=+net_admin,+net_raw',
  '--ambient-caps=+net_admin,+net_raw',
];

/** Any change to what this returns replaces every gateway pod, one at a time. */
export function gatewayPodSpec({
  balancer,
  image,
  gateway,
  bgp,
  resourceName,
}: GatewayPodOptions): Pod['spec'] {
  const secrets = [...new Set(bgp?.peers.flatMap(({ passwordSecret }) => passwordSecret?.name ?? []))];
  const device = resourceName === undefined ? {} : { [resourceName]: '1' };
  const { requests, limits } = gateway.resources ?? { requests: { cpu: '50m', memory: '64Mi' } };
  return {
    serviceAccountName: 'byway-gateway',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    imagePullSecrets: image.pullSecrets.map((name) => ({ name })),
    // It waits for a successor, if it has connections and there is none.
    terminationGracePeriodSeconds: 30,
    nodeSelector: gateway.nodeSelector,
    tolerations: gateway.tolerations && [...gateway.tolerations],
    ...placementOf(balancer, bgp !== undefined),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER,
      runAsGroup: USER,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    volumes: [
      { name: 'state', emptyDir: { medium: 'Memory', sizeLimit: '16Mi' } },
      // Optional, so that the gateway starts and can say what is missing.
      ...secrets.map((secretName, index) => ({
        name: `password-${index}`,
        secret: { secretName, optional: true, items: [{ key: 'password', path: 'password' }] },
      })),
    ],
    containers: [
      {
        name: 'gateway',
        image: image.name,
        imagePullPolicy: image.pullPolicy,
        command: [
          ...KEEP_CAPABILITIES,
          'byway',
          'gateway',
          `--metrics-address=:${HEALTH_PORT}`,
          ...(bgp ? [`--bgp=${JSON.stringify(bgp)}`] : []),
        ],
        ports: [{ name: 'metrics', containerPort: HEALTH_PORT }],
        volumeMounts: [
          { name: 'state', mountPath: GATEWAY_STATE_DIR },
          ...secrets.map((name, index) => ({
            name: `password-${index}`,
            mountPath: `${GATEWAY_STATE_DIR}/${PASSWORDS_DIR}/${name}`,
            readOnly: true,
          })),
        ],
        readinessProbe: { httpGet: { path: '/readyz', port: HEALTH_PORT }, periodSeconds: 2 },
        livenessProbe: { httpGet: { path: '/healthz', port: HEALTH_PORT }, timeoutSeconds: 5 },
        resources: { requests: asText({ ...requests, ...device }), limits: asText({ ...limits, ...device }) },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'], add: ['NET_ADMIN', 'NET_RAW'] },
        },
      },
    ],
  };
}

/** Each on a node of its own. Gateways that all carry traffic may also share two nodes or more evenly. */
function placementOf(balancer: string, speaksBgp: boolean): Partial<Pod['spec']> {
  const peers = {
    topologyKey: 'kubernetes.io/hostname',
    labelSelector: { matchLabels: { [Label.Balancer]: balancer } },
  };
  const apartFrom = (term: typeof peers): Partial<Pod['spec']> => ({
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
  });
  if (!speaksBgp) return apartFrom(peers);
  // Those keep it off their nodes anyway. Unless it names them too, the scheduler misses that they have gone.
  const withoutBgp = {
    ...peers.labelSelector,
    matchExpressions: [{ key: Label.Announcer, operator: 'DoesNotExist' }],
  };
  const spread = { maxSkew: 1, minDomains: 2, whenUnsatisfiable: 'DoNotSchedule', nodeTaintsPolicy: 'Honor' };
  return {
    ...apartFrom({ ...peers, labelSelector: withoutBgp }),
    topologySpreadConstraints: [{ ...peers, ...spread }],
  };
}

function asText(quantities: Readonly<Record<string, string | number>>): Record<string, string> {
  return Object.fromEntries(Object.entries(quantities).map(([name, quantity]) => [name, String(quantity)]));
}
