import { setTimeout as sleep } from 'node:timers/promises';
import { EXECUTABLE } from '../../build/paths';
import type { Deployment } from '../../src/kube/objects';
import { Label, SYSTEM_NAMESPACE } from '../../src/model/api/names';
import { API_ADDRESS } from '../../test/lab/addresses';
import { applyAccess, ATTACHMENTS } from '../../test/lab/byway';
import { type ControlPlane, startControlPlane } from '../../test/lab/control-plane';
import { Daemon } from '../../test/lab/daemon';
import { startTool } from '../../test/lab/held-connections';
import {
  HTTP_PORTS,
  HTTP_TOOL,
  ingress,
  ingressAccess,
  ingressClass,
  serveHttp,
  TRAEFIK_IMAGE,
} from '../../test/lab/ingress';
import { attachment, userSlice } from '../../test/lab/manifests';
import { eventually } from '../../test/support/eventually';
import { nowMs } from '../clock';
import { alternating, repeat } from '../repeat';
import type { Experiment } from '../session';

export const HAND_DEPLOYED = 'hand-deployed';
export const INGRESSES = 200;
/** By default Traefik applies a change at once only if it has applied none for 2 s. Each has its turn less often. */
const REST_MS = 1200;
const PORTS = { byway: 8000, [HAND_DEPLOYED]: 9000 };
const CONTENDERS = ['byway', HAND_DEPLOYED] as const;

/** Each contender has a namespace and a class of its name. An Ingress is made, and its host is asked for until it answers. */
export const newIngress: Experiment = async (session, _scale, samples) => {
  const api = await startControlPlane();
  const backend = await serveHttp(api.site, 'web');
  const poller = startTool(api.site, [...HTTP_TOOL, 'poll']);
  const untilAnswers = (name: keyof typeof PORTS, host: string): Promise<string> => {
    poller.child.stdin.write(`http://127.0.0.1:${PORTS[name]}/ ${host}\n`);
    return poller.nextLine();
  };
  const create = (name: string, host: string): Promise<unknown> =>
    api.request(
      'POST',
      `/apis/networking.k8s.io/v1/namespaces/${name}/ingresses`,
      ingress(host, name, [`${host} / Prefix web`]),
    );
  try {
    for (const name of CONTENDERS) {
      await addBackend(api, name);
      for (let index = 0; index < INGRESSES; index++) await create(name, `site-${index}.example`);
    }
    await Promise.all([startBywaysProxy(api), startByHand(api)]);
    for (const name of CONTENDERS)
      for (let index = 0; index < INGRESSES; index++) await untilAnswers(name, `site-${index}.example`);

    const plan = session.repeats({ warmUp: 2, least: 50, most: 50, budgetMs: 0 });
    await repeat('in turn', plan, async (run) => {
      await sleep(REST_MS);
      for (const name of alternating(run, CONTENDERS)) {
        await sleep(REST_MS);
        const host = `new-${run}.example`;
        const beganMs = nowMs();
        await Promise.all([create(name, host), untilAnswers(name, host)]);
        if (run >= plan.warmUp) samples.add('time', name, [nowMs() - beganMs]);
      }
    });
  } finally {
    await Promise.all([backend.stop(), poller.stop()]);
    await api.stop();
  }
};

async function addBackend(api: ControlPlane, namespace: string): Promise<void> {
  await api.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web' },
    spec: { ports: [{ name: 'http', port: 80 }] },
  };
  const slice = {
    ...(userSlice('web', [API_ADDRESS]) as object),
    ports: [{ name: 'http', port: HTTP_PORTS.plain }],
  };
  await api.apply([service, slice], namespace);
}

/** With the arguments and the account that the controller gives its pods. */
async function startBywaysProxy(api: ControlPlane): Promise<void> {
  await applyAccess(api);
  await ingressAccess(api, 'apply');
  const kubeconfig = await api.kubeconfigFor(SYSTEM_NAMESPACE, 'byway-controller', { inside: true });
  const controller = new Daemon(api.site, 'controller');
  await controller.start([
    EXECUTABLE,
    'controller',
    '--kubeconfig',
    kubeconfig,
    '--ingress-image',
    TRAEFIK_IMAGE,
  ]);
  await controller.waitUntil(() => api.get(ATTACHMENTS));
  const balancerClass = {
    apiVersion: 'byway.dev/v1alpha1',
    kind: 'LoadBalancerClass',
    metadata: { name: 'byway' },
    spec: { network: 'byway/data' },
  };
  await api.apply([attachment('data', { type: 'macvlan' }), balancerClass, ingressClass('byway')], 'byway');
  const path = `/apis/apps/v1/deployments?labelSelector=${Label.IngressProxy}`;
  const { serviceAccountName = '', containers } = await eventually(
    async () => ((await api.get(path)) as { items: Deployment[] }).items[0]?.spec?.template.spec ?? false,
  );
  const own = await api.kubeconfigFor('byway', serviceAccountName, { inside: true });
  await startTraefik(api, 'byway', own, containers[0]?.args ?? []);
}

async function startByHand(api: ControlPlane): Promise<void> {
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'traefik' } };
  await api.apply(
    [
      account,
      { ...(ingressClass(HAND_DEPLOYED) as object), spec: { controller: 'traefik.io/ingress-controller' } },
    ],
    HAND_DEPLOYED,
  );
  await api.kubectl([
    'create',
    'clusterrolebinding',
    'traefik',
    '--clusterrole=cluster-admin',
    `--serviceaccount=${HAND_DEPLOYED}:traefik`,
  ]);
  await startTraefik(
    api,
    HAND_DEPLOYED,
    await api.kubeconfigFor(HAND_DEPLOYED, 'traefik', { inside: true }),
    [
      '--global.checkNewVersion=false',
      `--entryPoints.web.address=:${PORTS[HAND_DEPLOYED]}`,
      '--entryPoints.websecure.address=:9443',
      '--entryPoints.websecure.http.tls=true',
      `--providers.kubernetesIngress.namespaces=${HAND_DEPLOYED}`,
    ],
  );
}

function startTraefik(
  api: ControlPlane,
  name: string,
  kubeconfig: string,
  args: readonly string[],
): Promise<void> {
  return new Daemon(api.site, `traefik-${name}`).start([
    'env',
    `KUBECONFIG=${kubeconfig}`,
    'traefik',
    ...args,
  ]);
}
