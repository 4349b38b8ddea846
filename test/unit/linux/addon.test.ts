import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileAddon } from '../../../build/addon';

const directory = mkdtempSync(join(tmpdir(), 'byway-addon-'));
const addon = join(directory, 'syscalls.node');
afterAll(() => rmSync(directory, { recursive: true }));
beforeAll(() => compileAddon(addon, ['-g', '-fsanitize=address,undefined', '-fno-sanitize-recover=all']));

/** Runs node with AddressSanitizer, whose library must be the process's first. */
function sanitized(...args) {
  const library = execFileSync(process.env.CC ?? 'cc', ['-print-file-name=libasan.so'], { encoding: 'utf8' });
  // Node itself frees little at exit.
  const env = { LD_PRELOAD: library.trim(), ASAN_OPTIONS: 'detect_leaks=0' };
  return spawnSync(process.execPath, args, { env, encoding: 'utf8', timeout: 100_000 });
}

test('every call, right or wrong, does what it should under AddressSanitizer and UBSan', () => {
  const { status, stdout, stderr } = sanitized(
    '--test-reporter=tap',
    join(__dirname, 'addon-calls.js'),
    addon,
  );
  expect({ status, stderr, stdout }).toEqual({
    status: 0,
    stderr: '',
    stdout: expect.stringContaining('# fail 0'),
  });
});

test('the sanitizer is at work in that process', () => {
  const maps = sanitized(
    '-p',
    `require(${JSON.stringify(addon)}), fs.readFileSync('/proc/self/maps', 'utf8')`,
  );
  expect(maps.stdout).toMatch(/libasan[^]*libubsan|libubsan[^]*libasan/);
});
