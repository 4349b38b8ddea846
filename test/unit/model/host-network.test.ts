import { parseHostNetworks } from '../../../src/model/npwg/host-network';

test('a list may have spaces, a trailing comma and bare names', () => {
  expect(parseHostNetworks(' infra/storage : eth1 ,data:bond0.7,')).toEqual([
    { attachment: 'infra/storage', ifname: 'eth1' },
    { attachment: 'default/data', ifname: 'bond0.7' },
  ]);
});

test.each(['infra/storage', ':eth1', 'a/b:eth1:x', 'a/b:../x', 'A/b:eth1'])(
  '%s is refused by name',
  (text) => {
    expect(() => parseHostNetworks(`a/b:eth0,${text}`)).toThrow(`"${text}" is not namespace/name:interface`);
  },
);
