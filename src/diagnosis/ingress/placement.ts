/** Which proxies serve an Ingress. */
import { hash } from 'node:crypto';
import { Annotation } from '../../model/api/names';
import { quote, type Problem } from '../../model/problem';
import type { IngressClassInfo, IngressInfo } from './objects';

/** The Ingresses of one namespace that have the same share its proxies. */
export interface ProxyGroup {
  /** Of its Deployment, Service, account, binding and budget. */
  readonly name: string;
  readonly balancerClass: string;
  /** Absent: its Service has a claim of its own. */
  readonly claim?: string;
}

export type IngressPlacement = { readonly group: ProxyGroup } | { readonly problems: readonly Problem[] };

/** A DNS label that begins with as much of `stem` as fits, and differs whenever `identity` does. */
export function derivedName(stem: string, identity: unknown): string {
  const suffix = hash('sha256', JSON.stringify(identity)).slice(0, 8);
  return `${stem
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 36)
    .replace(/-$/, '')}-${suffix}`;
}

/** The Ingress's class, if that is Byway's. One that names none has the default, if there is just one. */
export function ingressClassOf(
  { className }: IngressInfo,
  classes: readonly IngressClassInfo[],
): IngressClassInfo | undefined {
  const found = classes.filter(({ name, isDefault }) =>
    className === undefined ? isDefault : name === className,
  );
  return found.length === 1 && found[0]?.isOurs ? found[0] : undefined;
}

/** `classOfClaim` gives the LoadBalancerClass of a claim in the Ingress's namespace, if there is such a claim. */
export function placeIngress(
  { claim, hasMisspelledClaim }: IngressInfo,
  ofClass: IngressClassInfo,
  classOfClaim: (name: string) => string | undefined,
): IngressPlacement {
  const { balancerClass } = ofClass;
  if (balancerClass === undefined) return { problems: [invalidParameters(ofClass)] };
  // The key has an Event of its own. Meanwhile the Ingress mustn't appear on an address that it wasn't meant for.
  if (hasMisspelledClaim) return { problems: [] };
  const name = derivedName(`byway-ingress-${claim ?? ofClass.name}`, [
    balancerClass,
    claim ?? [ofClass.name],
  ]);
  const found = claim === undefined ? balancerClass : classOfClaim(claim);
  if (found === balancerClass) return { group: { name, balancerClass, claim } };
  const problem =
    found === undefined
      ? {
          reason: 'ClaimNotFound',
          cause: `The namespace has no LoadBalancerClaim ${quote(claim)}`,
          cure: `Create it, or correct the annotation ${Annotation.Claim}`,
          mayBeTransient: true,
        }
      : {
          reason: 'ClassMismatch',
          cause: `The claim ${quote(claim)} is of the LoadBalancerClass ${found}, and the IngressClass ${ofClass.name} of ${balancerClass}`,
          cure: 'Name a claim and an IngressClass of the same LoadBalancerClass',
        };
  return { problems: [problem] };
}

export function invalidParameters({ name }: IngressClassInfo): Problem {
  return {
    reason: 'InvalidIngressClass',
    cause: `The IngressClass ${name} names no LoadBalancerClass`,
    cure: 'Have an administrator set its spec.parameters to {apiGroup: byway.dev, kind: LoadBalancerClass, name: CLASS}',
  };
}
