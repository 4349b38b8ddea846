import fc from 'fast-check';
import { parsePodAddressName, podAddressName } from '../../../src/model/api/pod-address';
import { ordinalOf } from '../../../src/model/api/reservation';
import { parseAddress } from '../../../src/model/net/address';
import { isDnsSubdomain } from '../../../src/model/net/dns-name';

test.each([
  ['192.0.2.5', '', '192.0.2.5'],
  ['192.0.2.5', '1.storage', '192.0.2.5.1.storage'],
  ['2001:DB8:0::5', '', '2001-db8--5'],
  ['2001:db8::', 'storage', '2001-db8--0.storage'],
])('%s on the network "%s" is the object %s', (text, networkName, name) => {
  expect(podAddressName({ networkName, address: parseAddress(text) })).toBe(name);
});

test('each address and network has one valid name, which gives them back', () => {
  const anyName = fc.constantFrom('', 'a', '1', '1.2', 'a-b.c');
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), anyName, (text, networkName) => {
      const named = { networkName, address: parseAddress(text) };
      fc.pre(named.address !== undefined);
      expect(isDnsSubdomain(podAddressName(named))).toBe(true);
      expect(parsePodAddressName(podAddressName(named))).toEqual(named);
    }),
    { seed: 1 },
  );
});

test.each(['192.0.2', '192.0.02.5', '2001-db8-0--5', '2001-0db8--5', 'web'])(
  '%s is no second name of an address',
  (name) => {
    expect(parsePodAddressName(name)).toBeUndefined();
  },
);

test.each([
  ['db-0', {}, { statefulSet: 'db', ordinal: 0 }],
  ['db-12', {}, { statefulSet: 'db', ordinal: 12 }],
  ['db-01', {}, undefined],
  ['other-0', {}, undefined],
  ['db-0', { controller: false }, undefined],
  ['db-0', { apiVersion: 'apps.kruise.io/v1beta1' }, undefined],
])('the ordinal of pod %s, owned with %j', (name, changes, expected) => {
  const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', controller: true, ...changes };
  expect(ordinalOf({ name, ownerReferences: [owner] })).toEqual(expected);
});
