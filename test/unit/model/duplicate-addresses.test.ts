import { parseAddresses } from '../../../src/model/address';
import { addressUsesOf, duplicateAddresses } from '../../../src/model/duplicate-addresses';

const link = { attachment: 'infra/net', addresses: parseAddresses(['192.0.2.1']) };
const pod = (namespace, name, rest = {}) => ({ namespace, name, labels: {}, links: [link], ...rest });
const find = (pods) => duplicateAddresses(pods.flatMap(addressUsesOf), (attachment) => attachment);

test('each of thousands of pods at one address is told of one other, with one look at its network', () => {
  const pods = Array.from({ length: 5000 }, (_, index) => pod('a', `p${index}`));
  const networkOf = jest.fn((attachment) => attachment);
  const named = duplicateAddresses(pods.flatMap(addressUsesOf), networkOf).map(
    ({ mistake }) => mistake.cause.split(' ')[1],
  );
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
  expect(found.map(({ mistake }) => mistake.cause.split(' ')[1])).toEqual(['b/p', 'b/p', 'a/source']);
});
