import type { CniConfigs } from '../install/cni-configs';
import { isCilium } from '../install/cilium';
import type { ClusterHints } from '../install/plan';
import { Resources } from '../kube/resources';
import type { Store } from '../kube/store';
import { describeError } from '../model/errors';
import { isMultusPod, MULTUS_RESTART_MS } from '../model/npwg/multus';
import type { AgentContext } from './context';

const CILIUM_CONFIG = { namespace: 'kube-system', name: 'cilium-config' };
const CILIUM_MEMORY_MS = 60_000;
const CILIUM_TIMEOUT_MS = 3000;

/** What the cluster says of the other programs that write to this node's CNI directory. */
export class OtherCnis {
  readonly #multusPods: Store<object>;
  #multusLeftAtMs = -Infinity;
  #cilium: { readonly askedAtMs: number; readonly exclusive?: boolean } = { askedAtMs: -Infinity };

  constructor(
    private readonly context: AgentContext,
    onChange: () => void,
  ) {
    this.#multusPods = context.caches.watch({
      resource: Resources.pods,
      fieldSelector: `spec.nodeName=${context.nodeName},spec.hostNetwork=true`,
      trim: (pod) => (isMultusPod(pod) ? {} : undefined),
    });
    this.#multusPods.onChange((_before, after) => {
      if (after === undefined) this.#multusLeftAtMs = performance.now();
      onChange();
    });
  }

  async hints({ primary }: CniConfigs, signal: AbortSignal): Promise<ClusterHints> {
    const ciliumExclusive = primary && isCilium(primary) ? await this.#isCiliumExclusive(signal) : undefined;
    const multus = this.#multusPods.size > 0 || performance.now() - this.#multusLeftAtMs < MULTUS_RESTART_MS;
    return { multus, ciliumExclusive };
  }

  async #isCiliumExclusive(signal: AbortSignal): Promise<boolean | undefined> {
    const askedAtMs = performance.now();
    if (askedAtMs - this.#cilium.askedAtMs < CILIUM_MEMORY_MS || signal.aborted)
      return this.#cilium.exclusive;
    try {
      const deadline = AbortSignal.timeout(CILIUM_TIMEOUT_MS);
      const config = await this.context.client.get(Resources.configMaps, CILIUM_CONFIG, deadline);
      const setting = config?.data?.['cni-exclusive'];
      this.#cilium = { askedAtMs, exclusive: setting === undefined ? undefined : setting === 'true' };
    } catch (error) {
      this.#cilium = { ...this.#cilium, askedAtMs };
      this.context.log.warn({ error: describeError(error) }, "cannot read Cilium's settings");
    }
    return this.#cilium.exclusive;
  }
}
