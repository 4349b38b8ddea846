/** Ingresses, and the Secrets that they name. */
import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { certificateProblems } from '../../src/cli/explain/ingress/certificates';
import { trimIngress, trimIngressClass } from '../../src/diagnosis/ingress/objects';
import { derivedName, ingressClassOf, placeIngress } from '../../src/diagnosis/ingress/placement';
import { type IngressRoute, routeIngresses } from '../../src/diagnosis/ingress/routes';
import { INGRESS_CONTROLLER } from '../../src/model/api/names';
import { assertPrintable, type FuzzTarget, ofSchema } from './target';
import { DNS_LABEL, strings, SUBDOMAIN } from './values';

/** Self-signed, for a.example and *.b.example, and valid at `NOW_MS`. Its Ed25519 key is all zeros. */
export const CERTIFICATE = Buffer.from(
  `MIHrMIGeoAMCAQICAQEwBQYDK2VwMAwxCjAIBgNVBAMMAWEwHhcNMjYxMjMxMDcz
OTU0WhcNMjcwMTMwMDczOTU0WjAMMQowCAYDVQQDDAFhMCowBQYDK2VwAyEAO2on
vM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2imjJTAjMCEGA1UdEQQaMBiCCWEu
ZXhhbXBsZYILKi5iLmV4YW1wbGUwBQYDK2VwA0EA+3+eHiD96qAxu+eoI2XetVk9
jd6NWjrqNoLbtBn//qPDZRggg5OdIC4by3GG4vLZwKWDxfSuHer/E3oHOY6IAA==`,
  'base64',
);
export const NOW_MS = Date.parse('2027-01-15');
const KEY = createPrivateKey({
  key: Buffer.from(`302e020100300506032b657004220420${'00'.repeat(32)}`, 'hex'),
  format: 'der',
  type: 'pkcs8',
}).export({ format: 'pem', type: 'pkcs8' });

export function secretWith(certificate: Buffer) {
  const pem = `-----BEGIN CERTIFICATE-----\n${certificate.toString('base64')}\n-----END CERTIFICATE-----\n`;
  return { data: { 'tls.crt': btoa(pem), 'tls.key': btoa(KEY.toString()) } };
}

const ENTRY_POINTS = 'traefik.ingress.kubernetes.io/router.entrypoints';
const METADATA = { namespace: 'shop', name: 'web', uid: 'a', resourceVersion: '1' };
const CLASS = trimIngressClass({
  metadata: { ...METADATA, name: 'byway' },
  spec: {
    controller: INGRESS_CONTROLLER,
    parameters: { apiGroup: 'byway.dev', kind: 'LoadBalancerClass', name: 'vlan' },
  },
});

const backend = z.object({ service: z.object({ name: z.string().regex(DNS_LABEL) }).optional() });
const path = z.object({
  path: z
    .string()
    .regex(/^(\/|$)/)
    .optional(),
  pathType: z.enum(['Exact', 'Prefix', 'ImplementationSpecific']),
  backend,
});
const rule = z.object({
  host: z
    .string()
    .refine((host) => SUBDOMAIN.test(host.replace(/^\*\./, '')))
    .optional(),
  http: z.object({ paths: z.array(path) }).optional(),
});
const spec = z.object({ defaultBackend: backend.optional(), rules: z.array(rule).optional() });

const WEB = { service: { name: 'web' } };
const PATHS = [
  { path: '/api', pathType: 'Exact', backend: WEB },
  { path: '/api/', pathType: 'Prefix', backend: WEB },
  { path: '/', pathType: 'ImplementationSpecific', backend: WEB },
] as const;
const SPEC = {
  defaultBackend: WEB,
  rules: ['a.example', '*.example', undefined].map((host) => ({ host, http: { paths: [...PATHS] } })),
};

/** The Ingress API's order: by host, then by the path's length, then Exact. */
function precedence({ host, path, pathType, isDefault }: IngressRoute): number[] {
  const isExact = pathType === 'Exact';
  const length = path.length - Number(!isExact && path.endsWith('/'));
  return [isDefault ? 0 : 1, host ? (host.startsWith('*') ? 1 : 2) : 0, length, Number(isExact)];
}

function assertOrder(routes: readonly IngressRoute[]): void {
  const ranks = routes.toSorted((a, b) => a.priority - b.priority).map(precedence);
  ranks.slice(1).forEach((rank, at) => {
    const difference = rank.map((part, index) => part - ranks[at][index]).find(Boolean) ?? 0;
    assert(difference >= 0, 'Traefik would try two routes in the wrong order');
  });
}

export const INGRESS_TARGETS = {
  'ingress-routes': ofSchema(
    z.object({ older: spec, newer: spec, entryPoints: z.string() }),
    [{ older: SPEC, newer: { rules: SPEC.rules.slice(0, 1) }, entryPoints: 'web, websecure' }],
    ({ older, newer, entryPoints }) => {
      const metadata = { ...METADATA, annotations: { [ENTRY_POINTS]: entryPoints } };
      const ingresses = [older, newer, older].map((spec) => trimIngress({ metadata, spec })!);
      const [first, second, copy] = routeIngresses(ingresses);
      assert.deepEqual(first, routeIngresses([ingresses[0]])[0], 'a newer Ingress changed an older one');
      assert.deepEqual(copy.routes, [], 'two Ingresses have one route');
      assertOrder([...first.routes, ...second.routes]);
      assertPrintable([...first.problems, ...second.problems]);
      const paths = (newer.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
      const kept = second.routes.filter(({ isDefault }) => !isDefault);
      assert(paths.length - kept.length <= second.problems.length, 'a path was dropped without a word');
    },
  ),

  'ingress-placement': ofSchema(
    z.object({ annotations: strings, labels: strings }),
    ['byway.dev/claim', 'byway.dev/clam'].map((key) => ({
      annotations: { [key]: 'front.door', 'kubernetes.io/ingress.class': 'byway' },
      labels: { app: 'web' },
    })),
    (metadata) => {
      const ingress = trimIngress({ metadata: { ...METADATA, ...metadata } });
      if (!ingress) return;
      assertPrintable(ingress.keyProblems);
      assert.equal(ingressClassOf(ingress, [CLASS]) !== undefined, ingress.className === 'byway');
      for (const classOfClaim of ['vlan', 'other', undefined]) {
        const placement = placeIngress(ingress, CLASS, () => classOfClaim);
        if ('problems' in placement) {
          assert(placement.problems.length + ingress.keyProblems.length > 0, 'unserved without a word');
          assertPrintable(placement.problems);
          continue;
        }
        assert(ingress.claim === undefined || classOfClaim === 'vlan', "it has another class's claim");
        assert.match(placement.group.name, DNS_LABEL);
      }
      const [one, other] = [1, 2].map((identity) => derivedName(`byway-${ingress.claim}`, identity));
      assert.match(one, DNS_LABEL);
      assert.notEqual(one, other);
    },
  ),

  'ingress-certificate': {
    seeds: [CERTIFICATE],
    check(input) {
      const problems = certificateProblems('s', secretWith(input), ['a.example', '*.b.example'], NOW_MS);
      if (problems.length > 0) return assertPrintable(problems);
      const certificate = new X509Certificate(input);
      const { validFrom, validTo } = certificate;
      assert(Date.parse(validFrom) <= NOW_MS && NOW_MS <= Date.parse(validTo), `${validFrom} to ${validTo}`);
      for (const host of ['a.example', 'c.b.example']) assert(certificate.checkHost(host), `not for ${host}`);
    },
  } satisfies FuzzTarget,
};
