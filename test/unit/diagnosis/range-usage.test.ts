import fc from 'fast-check';
import { rangeUsage } from '../../../src/diagnosis/range-usage';
import { parseAddress } from '../../../src/model/net/address';
import { readIpam } from '../../../src/model/npwg/ipam';
import { isInRange } from '../../../src/model/npwg/ipam-config';

const attachment = (name, ipam) => ({
  namespace: 'shop',
  name,
  ipam: readIpam(JSON.stringify({ ipam: { type: 'byway', ...ipam } })),
});
const record = (text, networkName, isHeld) => ({
  address: parseAddress(text),
  networkName,
  holders: isHeld ? [{}] : [],
  reservedFor: {},
});

test('two spellings of a range are one, and the same subnet under another name is not', () => {
  const attachments = [
    attachment('b', { range: 'fd00::/64' }),
    attachment('a', { ipRanges: [{ range: 'FD00:0::5/64' }] }),
    attachment('c', { range: 'fd00::/64', network_name: 'c' }),
  ];
  expect(rangeUsage(attachments, [record('fd00::1', '', true), record('fd00::2', '', false)])).toMatchObject([
    { attachments: ['shop/a', 'shop/b'], used: 1n, reserved: 1n, free: 2n ** 64n - 3n },
    { attachments: ['shop/c'], used: 0n, reserved: 0n, free: 2n ** 64n - 1n },
  ]);
});

test("a load balancer's address is reserved under every name, unless a pod has it there", () => {
  const attachments = [
    attachment('a', { range: '10.0.0.0/30' }),
    attachment('b', { range: '10.0.0.0/30', network_name: 'b' }),
  ];
  const ofPools = ['10.0.0.1', '10.0.0.9', 'a00:2::'].map(parseAddress);
  const records = [record('10.0.0.2', '', true), record('10.0.0.1', 'b', true)];
  expect(rangeUsage(attachments, records, ofPools)).toMatchObject([
    { used: 1n, reserved: 1n, free: 0n },
    { used: 1n, reserved: 0n, free: 1n },
  ]);
});

test('the counts are those of trying every address against every range', () => {
  const host = fc.integer({ min: 0, max: 31 });
  const name = fc.constantFrom('', 'blue');
  const prefix = fc.constantFrom('10.0.0.', 'a00::');
  const ranges = fc.array(fc.tuple(prefix, name, fc.array(host, { maxLength: 5 })), { minLength: 1 });
  const addresses = fc.uniqueArray(fc.tuple(prefix, host, name, fc.boolean()), {
    selector: (each) => each.slice(0, 3).join(),
    size: 'medium',
  });
  const property = fc.property(ranges, addresses, (configs, given) => {
    const attachments = configs.map(([start, network_name, holes], at) =>
      attachment(`net-${at}`, {
        range: `${start}0/${start.includes(':') ? 124 : 28}`,
        network_name,
        exclude: holes.map((each) => start + each),
      }),
    );
    const records = given.map(([start, number, ...rest]) => record(start + number, ...rest));
    const usages = rangeUsage(attachments, records);
    expect(usages.flatMap((usage) => usage.attachments)).toHaveLength(configs.length);
    for (const { range, used, reserved } of usages) {
      const within = records.filter((each) => isInRange(range, each));
      const held = within.filter(({ holders }) => holders.length > 0).length;
      expect([used, reserved]).toEqual([BigInt(held), BigInt(within.length - held)]);
    }
  });
  fc.assert(property, { seed: 1 });
});
