import { parseAddresses } from '../../../src/model/net/address';
import { addressUsesOf, duplicateAddresses } from '../../../src/diagnosis/duplicate-addresses';
import { GATEWAY_NAMESPACE } from '../../../src/model/api/names';

const link = { attachment: 'infra/net', addresses: parseAddresses(['192.0.2.1']), confirmed: true };
const pod = (namespace, name, rest = {}) => ({
  namespace,
  name,
  labels: {},
  requested: [],
  links: [link],
  ...rest,
});
const find = (pods, networkOf = (attachment) => attachment) =>
  duplicateAddresses(pods.flatMap(addressUsesOf), {
    networkOf,
    attachment: () => undefined,
    globalNamespacesOn: () => undefined,
  });
const othersOf = (found) => found.map(({ other }) => `${other.pod.namespace}/${other.pod.name}`);

test('each of thousands of pods at one address is told of one other, with one look at its network', () => {
  const pods = Array.from({ length: 5000 }, (_, index) => pod('a', `p${index}`));
  const networkOf = jest.fn((attachment) => attachment);
  const named = othersOf(find(pods, networkOf));
  expect(named).toEqual(['a/p1', ...Array(4999).fill('a/p0')]);
  expect(networkOf).toHaveBeenCalledTimes(5000);
});

test('a pod is no duplicate of itself', () => {
  expect(find([pod('a', 'p', { links: [link, link] })])).toEqual([]);
});

test("another namespace's pod can't pass for a virtual machine's launcher", () => {
  const labels = { 'kubevirt.io/created-by': 'vm' };
  const found = find([
    pod('a', 'source', { labels }),
    pod('a', 'target', { labels }),
    pod('b', 'p', { labels }),
  ]);
  expect(othersOf(found)).toEqual(['b/p', 'b/p', 'a/source']);
});

test("a request doesn't count against the agent's word that it made no such link", () => {
  const forger = pod('b', 'p', { requested: ['infra/net'], links: [{ ...link, confirmed: false }] });
  expect(find([pod('a', 'p'), forger])).toEqual([]);
});

test("a gateway's shared address is no duplicate", () => {
  const links = [{ ...link, addresses: [], unlisted: link.addresses }];
  expect(find([pod('a', 'p'), pod(GATEWAY_NAMESPACE, 'edge-0a1b2c', { links })])).toEqual([]);
  expect(find([pod('a', 'p'), pod('b', 'edge-0a1b2c', { links })])).toHaveLength(2);
});
