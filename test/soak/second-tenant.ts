/** A namespace with policies and Ingresses. The first has none, as a pod that they may select can't start during every fault. */
import assert from 'node:assert/strict';
import { Annotation } from '../../src/model/api/names';
import type { Json } from '../lab/api';
import type { BywayProcesses } from '../lab/byway';
import {
  HTTP_PORTS,
  importTraefik,
  ingress,
  ingressAccess,
  ingressClass,
  serveHttp,
  TRAEFIK_IMAGE,
} from '../lab/ingress';
import { BACKEND_PORT, NETWORK, pod, policy, service } from '../lab/manifests';
import type { Pod } from '../lab/pod';
import { Tenant } from '../lab/tenant';
import type { Random } from '../support/random';
import { eventually } from '../support/eventually';
import type { Kind } from './churn';
import { CLASS } from './claims';
import { list, type Stage, WITH_CPU } from './stage';

export const SITE = 'site.example';
const INGRESS_SLOTS = 4;

export interface SecondTenant {
  tenant: Tenant;
  network: string;
  /** Its policy admits the first tenant's residents and the proxies. It is also the Ingresses' backend. */
  guarded: Pod;
  /** No policy ever admits it there. */
  stranger: Pod;
  ingressAddress: string;
}

export async function addSecondTenant(byway: BywayProcesses, first: Tenant): Promise<SecondTenant> {
  const { cluster } = byway;
  const network = `${first.namespace}/${NETWORK}`;
  const [tenant] = await Promise.all([
    Tenant.create(cluster, 'guarded'),
    ingressAccess(cluster, 'apply'),
    importTraefik(cluster),
    first.kubectl('annotate', 'network-attachment-definitions', NETWORK, `${Annotation.AllowedNamespaces}=*`),
  ]);
  await byway.controller.run(['--ingress-image', TRAEFIK_IMAGE]);
  const residents = { namespaceSelector: {}, podSelector: { matchLabels: { app: 'steady' } } };
  const ports = [{ name: 'http', port: 80, targetPort: HTTP_PORTS.plain }];
  await tenant.apply(
    ...['guarded', 'stranger'].map((name) =>
      pod(name, { app: name, networks: network, node: 'n2', container: WITH_CPU }),
    ),
    policy('guarded', {
      app: 'guarded',
      network,
      ingress: [{ from: [residents] }, { from: [{ podSelector: {} }], ports: [{ port: HTTP_PORTS.plain }] }],
    }),
    service('site', {
      network,
      spec: { selector: { app: 'guarded' }, ports, publishNotReadyAddresses: true },
    }),
    ingressClass(CLASS),
    ingress('site', CLASS, [`${SITE} / Prefix site`]),
  );
  const [guarded, stranger] = await Promise.all([tenant.pod('guarded'), tenant.pod('stranger')]);
  await serveHttp(guarded, 'site');
  const ingressAddress = await eventually(
    async () => (await cluster.get(`${ingressesOf(tenant)}/site`)).status.loadBalancer.ingress[0].ip,
    { timeoutMs: 120_000 },
  );
  return { tenant, network, guarded, stranger, ingressAddress };
}

function ingressesOf({ namespace }: Tenant): string {
  return `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`;
}

/** Their peers are the first tenant's pods, which come and go. None opens the port at which the stranger asks. */
export function policies({ second: { tenant, network } }: Stage): Kind {
  const anyRules = (random: Random): Json[] => [
    {
      from: [
        {
          namespaceSelector: {},
          podSelector: { matchLabels: { app: random.pick(['moving', 'other', 'db', 'stranger']) } },
        },
      ],
      ports: [{ port: BACKEND_PORT + 1 + random.below(5), protocol: random.pick(['TCP', 'UDP']) }],
    },
  ];
  return {
    name: 'policy',
    path: `/apis/k8s.cni.cncf.io/v1beta1/namespaces/${tenant.namespace}/multi-networkpolicies`,
    slots: 4,
    pauseMs: 700,
    make: (name, random) =>
      policy(name, { app: random.pick(['guarded', 'stranger']), network, ingress: anyRules(random) }),
    disturb: (_, random) => random.pick([{ remove: {} }, { patch: { spec: { ingress: anyRules(random) } } }]),
  };
}

export function ingresses({ second: { tenant } }: Stage): Kind {
  const anyIngress = (name: string, random: Random): Json =>
    ingress(name, CLASS, [`${name}.example ${random.pick(['/', '/a', '/a/b'])} Prefix site`]);
  return {
    name: 'ingress',
    path: ingressesOf(tenant),
    slots: INGRESS_SLOTS,
    pauseMs: 1500,
    make: anyIngress,
    disturb: ({ metadata }, random) =>
      random.pick([{ remove: {} }, { patch: { spec: anyIngress(metadata.name, random).spec } }]),
  };
}

/** The hosts of the Ingresses that exist answer, and no others. */
export async function checkIngresses(stage: Stage): Promise<void> {
  const { second, outsider } = stage;
  const present = (await list(stage, ingressesOf(second.tenant))).map(({ metadata }) => metadata.name);
  for (const name of Array.from({ length: INGRESS_SLOTS }, (_, slot) => `ingress-${slot}`)) {
    const request = ['-sm3', '-o/dev/null', '-w%{http_code}', `-HHost: ${name}.example`];
    const status = await outsider.run(['curl', ...request, `http://${second.ingressAddress}/a/b`]);
    assert.equal(status, present.includes(name) ? '200' : '404', `${name} answers ${status}`);
  }
}
