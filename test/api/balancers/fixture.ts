import { eventually } from '../../support/eventually';
import { NETWORK } from '../controller/env';

export const BYWAY = '/apis/byway.dev/v1alpha1';
export const IP_ADDRESSES = '/apis/networking.k8s.io/v1/ipaddresses';
export const GATEWAYS = '/api/v1/namespaces/byway-gateways/pods';
const PLURALS = {
  AddressPool: 'addresspools',
  LoadBalancerClass: 'loadbalancerclasses',
  LoadBalancer: 'loadbalancers',
  PodNetwork: 'podnetworks',
};

let serial = 0;

/** An object's status, with each condition as `type: 'status reason'`, and their messages in `why`. */
function summary({ status = {} }) {
  const conditions = status.conditions ?? [];
  return {
    ...status,
    ...Object.fromEntries(conditions.map((each) => [each.type, `${each.status} ${each.reason}`])),
    why: conditions.map((each) => each.message).join('\n'),
  };
}

/** A network of its own, 172.20.n.0/24 and 2001:db8:n::/64, with a class and unless `pool` is null a pool. */
export async function createFixture(env, { pool = {}, ofClass = {}, config = undefined } = {}) {
  const fixture = new BalancerFixture(env.api, await env.tenant(), ++serial);
  if (config) await fixture.configure(config(fixture));
  if (pool) await fixture.pool('main', pool);
  if (ofClass)
    await fixture.create('LoadBalancerClass', fixture.name, { network: fixture.network, ...ofClass });
  return fixture;
}

/** Its namespace, class and first pool share its name. Tests that have one each can run at once. */
class BalancerFixture {
  constructor(
    readonly api,
    readonly tenant,
    readonly n,
  ) {}

  get name() {
    return this.tenant.name;
  }

  get network() {
    return `${this.name}/net`;
  }

  v4(host) {
    return `172.20.${this.n}.${host}`;
  }

  v6(host) {
    return `2001:db8:${this.n}::${host}`;
  }

  configure(config) {
    return this.tenant.patch('network-attachment-definitions', 'net', {
      spec: { config: JSON.stringify(config) },
    });
  }

  path(kind, name = '') {
    return `${BYWAY}/${PLURALS[kind]}${name && `/${name}`}`;
  }

  create(kind, name, spec, labels = {}) {
    const object = { apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name, labels }, spec };
    return this.api.request('POST', this.path(kind), object);
  }

  /** `hosts` are the last part of IPv4 ranges, such as `128/25`. */
  pool(suffix, { hosts = ['0/24'], ...spec } = {}) {
    const cidrs = hosts.map((each) => this.v4(each));
    return this.create('AddressPool', `${this.name}-${suffix}`, { network: this.network, cidrs, ...spec });
  }

  poolPath(suffix = 'main') {
    return this.path('AddressPool', `${this.name}-${suffix}`);
  }

  balancerPath(suffix = '1') {
    return this.path('LoadBalancer', `${this.name}-${suffix}`);
  }

  claimPath(name, tenant = this.tenant) {
    return tenant.path('loadbalancerclaims', name);
  }

  servicePath(name, tenant = this.tenant) {
    return tenant.path('services', name);
  }

  claim(name, spec = {}, tenant = this.tenant) {
    const kind = { apiVersion: 'byway.dev/v1alpha1', kind: 'LoadBalancerClaim' };
    return tenant.create('loadbalancerclaims', {
      ...kind,
      metadata: { name },
      spec: { className: this.name, ...spec },
    });
  }

  /** Makes a claim and resolves to its status once it is Bound. */
  async bound(name, spec = {}, tenant = this.tenant) {
    await this.claim(name, spec, tenant);
    return this.expect(this.claimPath(name, tenant), { phase: 'Bound' });
  }

  /** Makes a claim and resolves to the message with which it waits. */
  async refused(name, spec, reason, tenant = this.tenant) {
    await this.claim(name, spec, tenant);
    const status = await this.expect(this.claimPath(name, tenant), {
      phase: 'Pending',
      Bound: `False ${reason}`,
    });
    expect(status.addresses).toBeUndefined();
    return status.why;
  }

  /** Of type LoadBalancer and of this class, unless it has a `type`. */
  service(name, { claim = undefined, port = 80, annotations = {}, ...spec } = {}, tenant = this.tenant) {
    return tenant.service(name, {
      annotations: { [NETWORK]: this.network, ...(claim && { 'byway.dev/claim': claim }), ...annotations },
      ports: [{ name: 'http', port }],
      ...(!spec.type && { type: 'LoadBalancer', loadBalancerClass: `byway.dev/${this.name}` }),
      ...spec,
    });
  }

  patch(path, spec) {
    return this.api.request('PATCH', path, { spec });
  }

  delete(path) {
    return this.api.request('DELETE', path);
  }

  /** Waits until the object's `summary` matches, and returns it. */
  expect(path, expected) {
    return eventually(async () => {
      const status = summary(await this.api.get(path));
      expect(status).toMatchObject(expected);
      return status;
    });
  }

  expectGone(path) {
    return eventually(() => expect(this.api.get(path)).rejects.toMatchObject({ status: 404 }));
  }

  /** Waits for a Warning with this reason on the object, and returns its message. */
  expectEvent(name, reason, namespace = this.name) {
    const path = `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name=${name},reason=${reason}`;
    return eventually(async () => (await this.api.get(path)).items[0].message);
  }

  async balancers() {
    const { items } = await this.api.get(this.path('LoadBalancer'));
    return items.filter(({ spec }) => spec.className === this.name);
  }

  /** The IPAddresses of this network. */
  async allocations() {
    const { items } = await this.api.get(
      `${IP_ADDRESSES}?labelSelector=ipaddress.kubernetes.io/managed-by=byway.dev`,
    );
    const names = items.map(({ metadata }) => metadata.name);
    return names
      .filter((name) => name.startsWith(this.v4('')) || name.startsWith(`2001:db8:${this.n}:`))
      .sort();
  }

  expectAllocations(addresses) {
    return eventually(async () => expect(await this.allocations()).toEqual([...addresses].sort()));
  }

  async portals(service, tenant = this.tenant) {
    const { metadata } = await this.api.get(this.servicePath(service, tenant));
    return JSON.parse(metadata.annotations?.['byway.dev/portals'] ?? '[]');
  }
}
