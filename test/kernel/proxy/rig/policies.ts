import { parseAddresses } from '../../../../src/model/net/address';
import { selectsPeer } from '../../../../src/model/policy/peer-selector';
import { namedPortSelectors } from '../../../../src/model/policy/policy';
import { readPolicy } from '../../../../src/model/policy/read-policy';
import { PeerIndex, type PeerQuery } from '../../../../src/proxy/policy/peers';
import type { PolicySupport, PolicyView } from '../../../../src/proxy/policy/view';
import type { Json } from '../../../lab/api';

/** What the agent and the controller would make of some policies, all in the namespace `default`, and their peers. */
export class TestPolicies implements PolicyView {
  support: PolicySupport = 'bridges';
  /** Of every pod. */
  pod: Json = { labels: {}, namedPorts: [] };
  #namespace: Json;
  #peers: Json[] = [];
  readonly #index = new PeerIndex();

  constructor(private readonly network = '') {}

  policiesIn = () => this.#namespace;
  labelsOf = () => this.pod;
  peersOf = (query: PeerQuery) => this.#index.get(query);

  set(specs: Json[], targets: Json[] = []) {
    const policies = specs.map((spec, at) => {
      const policy = readPolicy({ metadata: { namespace: 'default', name: `p${at}`, uid: '' }, spec });
      expect(policy.problems.map(({ reason }) => reason)).toEqual(['MissingPolicyFor']);
      return { ...policy, networks: [this.network] };
    });
    const placed = targets.map((target) => ({ ...target, network: this.network }));
    this.#namespace = specs.length + targets.length > 0 ? { policies, targets: placed } : undefined;
    this.setPeers(this.#peers);
  }

  /** Each has `addresses` as text, and may have `labels`, `ports` and `selectors` that it is in besides. */
  setPeers(peers: Json[]) {
    this.#peers = peers;
    const rules = this.#namespace?.policies.flatMap(({ ingress = [], egress = [] }: Json) => [
      ...ingress,
      ...egress,
    ]);
    const selectors = (rules ?? []).flatMap(namedPortSelectors);
    const entries = peers.map(({ addresses, labels = {}, ports, selectors: more = [] }) => ({
      network: this.network,
      selectors: selectors
        .filter((each: Json) => selectsPeer(each, { namespace: 'default', labels }, {}))
        .map(({ id }: Json) => id)
        .concat(more),
      ports,
      addresses: parseAddresses(addresses),
    }));
    this.#index.set('all', entries);
  }
}
