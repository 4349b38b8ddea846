import { formatAddress, parseAddress } from '../../../src/model/net/address';

test.each([
  ['0.0.0.0', '00000000'],
  ['10.1.0.5', '0a010005'],
  ['255.100.99.9', 'ff646309'],
  ['fd00::5', 'fd000000000000000000000000000005'],
])('%s is read, and written back the same', (text, hex) => {
  expect(parseAddress(text)).toBe(hex);
  expect(formatAddress(parseAddress(text))).toBe(text);
});

test.each([
  ...['', '10.1', '10.1.0', '10.1.0.5.6', '10.1..5', '10.1.0.', '167837701'],
  ...[
    '10.1.0.256',
    '10.1.0.-1',
    '10.1.0.-0',
    '10.1.0.+5',
    '010.1.0.5',
    '0x0a.1.0.5',
    '1e1.1.0.5',
    '10.1.0.NaN',
  ],
  ...[' 10.1.0.5', '10.1.0.5\n', '10.1.0.５', 'fe80::1%eth0', '::ffff:10.1.0.05'],
])('%j is no address', (text) => {
  expect(parseAddress(text)).toBeUndefined();
});
