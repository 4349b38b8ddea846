/** The proxies of one claim, with their account, rights, budget and Service. */
import type { ProxyGroup } from '../../diagnosis/ingress/placement';
import type { Pod } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Annotation, CLASS_PREFIX, INGRESS_PROXY_ROLE, Label, PROXY_NAME } from '../../model/api/names';
import type { Family } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { proxyObject, type ProxyObject, type ProxyScope } from './drafts';
import { DRAIN_SECONDS, LINGER_SECONDS, ProxyPort, traefikArguments } from './traefik';

export interface ProxyLink {
  readonly attachment: AttachmentName;
  /** The attachment's device. */
  readonly resourceName?: string;
}

export interface ProxyOptions {
  readonly image: string;
  /** The first is on the claim's network. */
  readonly links: readonly [ProxyLink, ...ProxyLink[]];
  readonly hasTls: boolean;
  /** The only one that the claim's network has, if that is known. */
  readonly family?: Family;
  /** It gives each namespace's pods a user of its own choice, and refuses a pod that names another. */
  readonly openshift?: boolean;
}

const REPLICAS = 2;
const USER = 65532;

export function draftProxies(scope: ProxyScope, group: ProxyGroup, options: ProxyOptions): ProxyObject[] {
  const { namespace, group: name } = scope;
  const labels = { [Label.IngressProxy]: name };
  const selector = { matchLabels: labels };
  const annotations = { [Annotation.Networks]: options.links.map(({ attachment }) => attachment).join() };
  return [
    proxyObject(Resources.serviceAccounts, scope, {}, {}),
    proxyObject(
      Resources.roleBindings,
      scope,
      {},
      {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: INGRESS_PROXY_ROLE },
        subjects: [{ kind: 'ServiceAccount', namespace, name }],
      },
    ),
    draftService(scope, group, options),
    proxyObject(
      Resources.deployments,
      scope,
      {},
      {
        spec: {
          replicas: REPLICAS,
          revisionHistoryLimit: 1,
          // A new proxy's gateways must have heard of it before an old one goes.
          minReadySeconds: 2,
          strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
          selector,
          template: { metadata: { labels, annotations }, spec: podSpec(scope, options) },
        },
      },
    ),
    proxyObject(
      Resources.budgets,
      scope,
      {},
      {
        spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow', selector },
      },
    ),
  ];
}

function draftService(
  scope: ProxyScope,
  { claim, balancerClass }: ProxyGroup,
  { links, hasTls, family }: ProxyOptions,
): ProxyObject {
  const annotations = {
    [Annotation.ServiceNetwork]: links[0].attachment,
    [Annotation.Selector]: `${Label.IngressProxy}=${scope.group}`,
    ...(claim !== undefined && { [Annotation.Claim]: claim }),
  };
  return proxyObject(
    Resources.services,
    scope,
    { labels: { [Label.ProxyName]: PROXY_NAME }, annotations },
    {
      spec: {
        type: 'LoadBalancer',
        loadBalancerClass: CLASS_PREFIX + balancerClass,
        allocateLoadBalancerNodePorts: false,
        // So that the proxies see their clients' addresses.
        externalTrafficPolicy: 'Local',
        // With a family that the network lacks, each pod on it would be warned of a ClusterIP that it can't reach.
        ipFamilyPolicy: family ? 'SingleStack' : 'PreferDualStack',
        ipFamilies: family && [family],
        ports: [
          { name: 'http', protocol: 'TCP', port: 80, targetPort: ProxyPort.Web },
          ...(hasTls ? [{ name: 'https', protocol: 'TCP', port: 443, targetPort: ProxyPort.WebSecure }] : []),
        ],
      },
    },
  );
}

function podSpec({ namespace, group }: ProxyScope, { image, links, openshift }: ProxyOptions): Pod['spec'] {
  const devices: Record<string, string> = {};
  for (const name of links.flatMap(({ resourceName }) => resourceName ?? []))
    devices[name] = String(Number(devices[name] ?? 0) + 1);
  return {
    serviceAccountName: group,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: LINGER_SECONDS + DRAIN_SECONDS + 5,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'DoNotSchedule',
        nodeTaintsPolicy: 'Honor',
        labelSelector: { matchLabels: { [Label.IngressProxy]: group } },
        matchLabelKeys: ['pod-template-hash'],
      },
    ],
    securityContext: {
      runAsNonRoot: true,
      ...(!openshift && { runAsUser: USER, runAsGroup: USER }),
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [
      {
        name: 'traefik',
        image,
        command: ['traefik'],
        args: traefikArguments(namespace, group),
        ports: [
          { name: 'web', protocol: 'TCP', containerPort: ProxyPort.Web },
          { name: 'websecure', protocol: 'TCP', containerPort: ProxyPort.WebSecure },
        ],
        // Once it has its routes it stays in service, whatever becomes of the route that this probe takes.
        startupProbe: {
          httpGet: { path: '/ping', port: ProxyPort.Ready },
          periodSeconds: 1,
          failureThreshold: 300,
        },
        readinessProbe: { tcpSocket: { port: ProxyPort.Web }, periodSeconds: 2, timeoutSeconds: 5 },
        lifecycle: { preStop: { sleep: { seconds: LINGER_SECONDS } } },
        resources: { requests: { cpu: '50m', memory: '64Mi', ...devices }, limits: devices },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        },
      },
    ],
  };
}
