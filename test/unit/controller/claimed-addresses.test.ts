import { unreservedAddresses } from '../../../src/controller/ipam/claimed-addresses';
import { trimAttachment } from '../../../src/diagnosis/objects/attachment';
import { formatAddress, parseAddress } from '../../../src/model/net/address';

const ipam = { type: 'byway', ipRanges: [{ range: '192.0.2.0/24' }, { range: '2001:db8::/64' }] };
const attachment = trimAttachment({
  metadata: { namespace: 'infra', name: 'vms' },
  spec: { config: JSON.stringify({ name: 'guests', type: 'bridge', ipam }) },
});
const ips = ['198.51.100.5/24', '192.0.2.5/24', '192.0.2.6/24', '2001:db8::5/64'];

test.each([
  ['one address in each range', {}, ['192.0.2.5', '2001:db8::5']],
  ['none in a range where it has one', { reserved: ['192.0.2.9'] }, ['2001:db8::5']],
  ["none if it is another network's", { network: 'ovn' }, []],
  ['none on an attachment that is closed to its namespace', { open: ['default'] }, []],
])('a restored IPAMClaim gets %s', (_, { network = 'guests', reserved = [], open }, expected) => {
  const has = reserved.map((text) => ({ networkName: '', address: parseAddress(text) }));
  const found = unreservedAddresses({ namespace: 'shop', name: 'vm', network, ips }, has, [attachment], open);
  expect(found.map(({ address }) => formatAddress(address))).toEqual(expected);
});
