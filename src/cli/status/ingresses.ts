import type { Problem } from '../../model/problem';
import { explainIngresses, type IngressExplanation } from '../explain/ingress/judge';
import type { StatusFacts } from './gather';

export interface IngressReport extends Pick<
  IngressExplanation,
  'namespace' | 'name' | 'className' | 'hosts' | 'addresses' | 'claim'
> {
  readonly balancer?: string;
  readonly readyProxies: number;
  readonly proxies: number;
  readonly services: readonly string[];
  /** `Ready`, or the reason of its first problem. */
  readonly state: string;
  readonly works: boolean;
  readonly problems: readonly Problem[];
}

/** It reads no Secret. */
export function reportIngresses({ ingressFacts, facts }: StatusFacts): IngressReport[] {
  if (!ingressFacts) return [];
  return explainIngresses(ingressFacts, facts, () => []).map((explanation) => {
    const { namespace, name, className, hosts, addresses, claim, wayIn, routes, failure, works } =
      explanation;
    const pods = explanation.proxies?.pods ?? [];
    const problems = explanation.steps.flatMap((step) => step.problems);
    return {
      namespace,
      name,
      className,
      hosts,
      addresses,
      claim,
      balancer: wayIn?.balancer?.name,
      readyProxies: pods.filter(({ ready }) => ready).length,
      proxies: pods.length,
      services: [...new Set(routes.map(({ service }) => service))],
      state: (failure ?? problems[0])?.reason ?? 'Ready',
      works,
      problems,
    };
  });
}
