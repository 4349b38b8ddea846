import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadAttachmentConfig } from '../../../src/attach/load-config';

const confDir = mkdtempSync(join(tmpdir(), 'byway-conf-'));
afterAll(() => rmSync(confDir, { recursive: true }));

const load = (config, name = 'data') =>
  loadAttachmentConfig(typeof config === 'string' ? config : JSON.stringify(config), name, confDir);

test("one plugin is a list of one, with the object's name and the first version", () => {
  expect(load({ type: 'macvlan' })).toEqual({
    name: 'data',
    cniVersion: '0.1.0',
    plugins: [{ type: 'macvlan' }],
  });
});

test('a list keeps its name, takes the newest known version and loses any byway', () => {
  const plugins = [{ type: 'bridge' }, { type: 'byway', network: 'a/b' }, { type: 'tuning' }];
  expect(load({ name: 'x', cniVersion: '0.4.0', cniVersions: ['1.0.0', '9.0.0'], plugins })).toEqual({
    name: 'x',
    cniVersion: '1.0.0',
    plugins: [{ type: 'bridge' }, { type: 'tuning' }],
  });
});

test('a config saved on Windows, with capitals and a trailing comma, is the clean one', () => {
  const typed = '\ufeff{\r\n "CNIVersion": "1.0.0",\r\n "Plugins": [{"Type": "bridge"},],\r\n}\r\n';
  expect(load(typed)).toEqual(load({ cniVersion: '1.0.0', plugins: [{ type: 'bridge' }] }));
});

test('an empty config is the file with that name inside, a list before a single plugin', () => {
  writeFileSync(join(confDir, '0-broken.conflist'), '{');
  writeFileSync(join(confDir, '1.conf'), '{"name":"filed","type":"macvlan"}');
  writeFileSync(join(confDir, '2.conflist'), '{"name":"filed","plugins":[{"type":"bridge"}]}');
  writeFileSync(join(confDir, 'other.conf'), '{"name":"single","type":"ptp"}');
  expect(load(' \n', 'filed').plugins).toEqual([{ type: 'bridge' }]);
  expect(load('', 'single').plugins).toMatchObject([{ type: 'ptp' }]);
  expect(() => load('', 'other')).toThrow(
    /no file in .* has "name": "other"; 0-broken.conflist is unreadable/,
  );
});

test.each([
  [[], 'not a JSON object'],
  [{}, 'neither "type" nor "plugins"'],
  [{ type: 'byway' }, 'no plugin that makes an interface'],
  [{ plugins: [{}] }, 'not nothing'],
  [{ type: '../../bin/sh' }, 'must be the name of a file in CNI_PATH'],
  [{ type: '/bin/sh' }, 'must be the name of a file in CNI_PATH'],
  [{ type: '..' }, 'must be the name of a file in CNI_PATH'],
  [{ type: 'bridge', IPAM: { type: '../x' } }, 'must be the name of a file in CNI_PATH'],
  [{ type: 'bridge', name: '../x' }, '"name" must be letters'],
  [{ type: 'bridge', cniVersion: '2.0.0' }, 'cniVersion "2.0.0" is none of'],
  [{ type: 'bridge', args: [] }, '"args" must be an object'],
  [{ plugins: Array(65).fill({ type: 'tuning' }) }, 'limit of 64 plugins'],
])('config %# is refused with its cause', (config, cause) => {
  expect(() => load(config)).toThrow(cause);
});
