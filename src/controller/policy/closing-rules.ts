import { isDeepStrictEqual } from 'node:util';
import type { PeerAddress } from '../../diagnosis/peer-addresses';
import type { NetworkTargets } from '../../diagnosis/visibility';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { append } from '../../model/groups';
import { closedPortsOf, type GatewayRule, gatewayRulesOf } from '../../model/policy/closed-ports';
import { withinLimits } from '../../model/policy/limits';
import type { ControllerCaches } from '../caches/caches';
import { followTargets } from './follow-targets';

interface NamespaceRules {
  readonly targets: NetworkTargets;
  /** By network. */
  readonly rules: ReadonlyMap<string, readonly GatewayRule[]>;
}

/** Each namespace's restricted Services and policies, as far as they close ports to other namespaces' Services. */
export class ClosingRules {
  readonly #byNamespace = new Map<string, NamespaceRules>();
  readonly #stale = new Set<string>();
  readonly #targetsIn;

  /** `onStale` is called when `refresh` has something to do. */
  constructor(
    private readonly caches: ControllerCaches,
    onStale: () => void,
  ) {
    const mark = (namespace = ''): void => {
      this.#stale.add(namespace);
      onStale();
    };
    const markAll = (): void => [...caches.policiesByNamespace.terms()].forEach((name) => mark(name));
    this.#targetsIn = followTargets(caches, mark);
    caches.policies.onChange((before, after) => mark((after ?? before)?.namespace));
    caches.namespaces.onChange((_before, _after, name) => name === GATEWAY_NAMESPACE && markAll());
    caches.onNetworksChange(markAll);
  }

  /** Takes in the changes so far, and gives the namespaces whose pods may have other ports closed now. */
  refresh(): string[] {
    const changed = [...this.#stale].filter((namespace) => {
      const next = this.#read(namespace);
      if (isDeepStrictEqual(this.#byNamespace.get(namespace), next)) return false;
      return next ? this.#byNamespace.set(namespace, next) : this.#byNamespace.delete(namespace);
    });
    this.#stale.clear();
    return changed;
  }

  /** Adds `closed` to the addresses of one pod. */
  withClosedPorts(all: readonly PeerAddress[]): PeerAddress[] {
    return all.map((each) => {
      const { pod, attachment } = each;
      const own = this.#byNamespace.get(pod.namespace);
      if (!own) return each;
      const network = this.caches.networks.keyOf(attachment);
      const addresses = all.flatMap((other) => (other.attachment === attachment ? other.address : []));
      const [targets = [], rules = []] = [own.targets.get(network), own.rules.get(network)];
      return { ...each, closed: closedPortsOf({ ...pod, addresses }, targets, rules) };
    });
  }

  #read(namespace: string): NamespaceRules | undefined {
    const { policiesByNamespace, namespaces, networks } = this.caches;
    const rules = new Map<string, GatewayRule[]>();
    for (const policy of withinLimits(policiesByNamespace.get(namespace)))
      for (const rule of gatewayRulesOf(policy, namespaces.get(GATEWAY_NAMESPACE)?.labels))
        for (const attachment of policy.attachments) append(rules, networks.keyOf(attachment), rule);
    const targets = this.#targetsIn(namespace);
    return targets.size + rules.size > 0 ? { targets, rules } : undefined;
  }
}
