import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../../build/paths';
import { ARCHITECTURES, writeReleaseFiles } from '../../../build/release/files';
import { toolPath } from '../../../build/setup/cache';
import { GO_ARCH } from '../../../build/setup/kubernetes';
import { KUBERNETES_VERSION } from '../../../build/setup/requirements';
import { version } from '../../../package.json';
import { attempt, run } from '../../lab/command';
import { describeWithTool } from '../../support/tools';

describeWithTool('actionlint', 'the workflows', () => {
  test('pass actionlint, and their scripts ShellCheck', async () => {
    // actionlint passes over a missing ShellCheck in silence.
    expect(fs.existsSync(toolPath('shellcheck'))).toBe(true);
    const directory = join(ROOT, '.github/workflows');
    const files = fs.readdirSync(directory).map((name) => join(directory, name));
    expect(await attempt(['actionlint', ...files])).toEqual({ code: 0, stdout: '', stderr: '' });
  });
});

describeWithTool('helm', "a release's files", () => {
  const IMAGE = `registry.example/team/byway:${version}`;
  let scratch, built, output, names;

  /** The start of an ELF header. */
  const headerFor = (machine) => Buffer.from([...Buffer.from('\x7fELF'.padEnd(18, '\0')), machine, 0]);

  beforeAll(async () => {
    scratch = fs.mkdtempSync(join(tmpdir(), 'byway-release-test-'));
    [built, output] = [join(scratch, 'built'), join(scratch, 'release')];
    fs.mkdirSync(built);
    for (const [architecture, { machine }] of Object.entries(ARCHITECTURES))
      fs.writeFileSync(join(built, `byway-linux-${architecture}`), headerFor(machine));
    names = await writeReleaseFiles(IMAGE, built, output);
  });
  afterAll(() => fs.rmSync(scratch, { recursive: true }));

  test('each have a checksum', async () => {
    const programs = ['amd64', 'amd64.tgz', 'arm64', 'arm64.tgz'].map((name) => `byway-linux-${name}`);
    expect(names).toEqual(expect.arrayContaining([`byway-${version}.tgz`, 'byway.yaml', ...programs]));
    const checked = await run(['env', '-C', output, 'sha256sum', '--check', '--strict', 'SHA256SUMS']);
    expect(checked).toBe(
      fs
        .readdirSync(output)
        .sort()
        .flatMap((name) => (name === 'SHA256SUMS' ? [] : `${name}: OK\n`))
        .join(''),
    );
  });

  test("name the release's image, and no other", async () => {
    const chart = join(output, `byway-${version}.tgz`);
    const texts = [
      await run(['helm', 'template', chart, '--include-crds', '--kube-version', KUBERNETES_VERSION]),
      await run(['tar', '-xOf', join(output, 'byway-linux-arm64.tgz'), 'package/conf/byway.yaml']),
      fs.readFileSync(join(output, 'byway.yaml'), 'utf8'),
    ];
    for (const text of texts) {
      expect(new Set(text.match(/[\w./-]*byway:\d[\w.-]*/g))).toEqual(new Set([IMAGE]));
      expect(text).toContain('kind: CustomResourceDefinition');
    }
  });

  test("npm installs this processor's package, and refuses the other", async () => {
    const prefix = join(scratch, 'prefix');
    const env = { PATH: process.env.PATH, npm_config_cache: join(scratch, 'cache') };
    const install = (architecture) =>
      attempt(
        [
          'npm',
          'install',
          '-g',
          '--offline',
          '--prefix',
          prefix,
          join(output, `byway-linux-${architecture}.tgz`),
        ],
        { env },
      );
    const refused = await install(GO_ARCH === 'amd64' ? 'arm64' : 'amd64');
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('EBADPLATFORM') });
    expect(await install(GO_ARCH)).toMatchObject({ code: 0 });
    const installed = join(prefix, 'bin/kubectl-byway');
    fs.accessSync(installed, fs.constants.X_OK);
    expect(fs.readFileSync(installed)).toEqual(headerFor(ARCHITECTURES[GO_ARCH].machine));
  });

  test.each([
    ['registry.example/byway:9.9.9', `the image's tag is 9.9.9, but package.json has the version ${version}`],
    [`registry.example/Team/byway:${version}`, 'is no image in lower case'],
    ['registry.example/byway', 'is no image'],
  ])('are refused for %s', async (image, message) => {
    await expect(writeReleaseFiles(image, built, output)).rejects.toThrow(message);
    expect(fs.readdirSync(output)).toHaveLength(names.length);
  });

  test("are refused if an executable is the other architecture's", async () => {
    const mixed = join(scratch, 'mixed');
    fs.cpSync(built, mixed, { recursive: true });
    fs.copyFileSync(join(mixed, 'byway-linux-amd64'), join(mixed, 'byway-linux-arm64'));
    await expect(writeReleaseFiles(IMAGE, mixed, output)).rejects.toThrow('is no executable for arm64');
  });
});
