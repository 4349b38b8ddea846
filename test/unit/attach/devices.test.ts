import { pickDevices } from '../../../src/attach/devices';
import { bytesFields } from '../../../src/attach/protobuf';

const owned = new Map([['x/vf', ['a', 'b']]]);
const link = (resourceName, deviceID?) => ({ resourceName, request: { attachment: 'ns/fast', deviceID } });

test('each entry takes the next device, after those that name theirs', () => {
  expect(pickDevices([link('x/vf'), link(undefined), link('x/vf')], owned)).toEqual(['a', undefined, 'b']);
  expect(pickDevices([link('x/vf'), link('x/vf', 'a')], owned)).toEqual(['b', 'a']);
});

test('a resource without devices gives none', () => {
  expect(pickDevices([link('x/bridge')], owned)).toEqual([undefined]);
});

test("a pod gets neither more devices than it has nor another pod's", () => {
  expect(() => pickDevices(Array(3).fill(link('x/vf')), owned)).toThrow(
    'ns/fast needs one more device of x/vf',
  );
  expect(() => pickDevices([link('x/vf', 'z')], owned)).toThrow('needs device "z"');
  expect(() => pickDevices([link('x/other', 'z')], owned)).toThrow('needs device "z"');
});

test('protobuf fields of every other kind are skipped, and a cut message is refused', () => {
  const message = Buffer.from('08ff01' + '120161' + '190102030405060708' + '2501020304' + '120162', 'hex');
  expect(bytesFields(message, 2).map(String)).toEqual(['a', 'b']);
  expect(() => bytesFields(message.subarray(0, -1), 2)).toThrow('ends early');
});
