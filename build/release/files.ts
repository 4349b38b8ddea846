/** The files of a release, which name the image in the registry that will serve it. */
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import manifest from '../../package.json';
import { IMAGE_REPOSITORY } from '../../src/model/image';
import { ROOT } from '../paths';
import { toolPath } from '../setup/cache';
import { sha256Of } from '../setup/download';
import { execute } from '../setup/programs';

/** By the name that images use: npm's name, and ELF's `e_machine`. */
export const ARCHITECTURES = {
  amd64: { cpu: 'x64', machine: 62 },
  arm64: { cpu: 'arm64', machine: 183 },
};
const ELF_MACHINE_OFFSET = 18;

const IMAGE = /^(?<repository>[a-z0-9.-]+(?::\d+)?(?:\/[a-z0-9][a-z0-9._-]*)+):(?<tag>[\w.-]+)$/;
const { version } = manifest;

/** `executables` holds `byway-linux-ARCHITECTURE` for each. Replaces `output`, and returns its files' names. */
export async function writeReleaseFiles(
  image: string,
  executables: string,
  output: string,
): Promise<string[]> {
  const repository = repositoryOf(image);
  const builds = Object.entries(ARCHITECTURES).map(([architecture, { cpu, machine }]) => {
    const name = `byway-linux-${architecture}`;
    const program = fs.readFileSync(join(executables, name));
    if (program.length < ELF_MACHINE_OFFSET + 2 || program.readUInt16LE(ELF_MACHINE_OFFSET) !== machine)
      throw new Error(`${join(executables, name)} is no executable for ${architecture}`);
    return { name, program, cpu };
  });

  const tree = fs.mkdtempSync(join(tmpdir(), 'byway-release-'));
  try {
    for (const path of ['conf', 'docs', 'CHANGELOG.md', 'LICENSE', 'README.md'])
      fs.cpSync(join(ROOT, path), join(tree, path), { recursive: true, verbatimSymlinks: true });
    nameImage(join(tree, 'conf'), repository);
    fs.rmSync(output, { recursive: true, force: true });
    fs.mkdirSync(output, { recursive: true });

    for (const name of fs.readdirSync(join(tree, 'conf')).filter((each) => each.endsWith('.yaml')))
      fs.copyFileSync(join(tree, 'conf', name), join(output, name));
    await run([toolPath('helm'), 'package', 'conf/chart', '--destination', output], tree);
    for (const { name, program, cpu } of builds) {
      fs.writeFileSync(join(output, name), program, { mode: 0o755 });
      await packForNpm(tree, join(output, name), cpu);
    }
  } finally {
    fs.rmSync(tree, { recursive: true, force: true });
  }

  const names = fs.readdirSync(output).sort();
  const checksums = names.map((name) => `${sha256Of(join(output, name))}  ${name}\n`);
  fs.writeFileSync(join(output, 'SHA256SUMS'), checksums.join(''));
  return [...names, 'SHA256SUMS'];
}

/** The executable, the chart and the manifests all name the image by the version, so they must agree with its tag. */
function repositoryOf(image: string): string {
  const { repository, tag } = IMAGE.exec(image)?.groups ?? {};
  if (repository === undefined)
    throw new Error(`"${image}" is no image in lower case, such as registry.example/byway:${version}`);
  const chart = parse(fs.readFileSync(join(ROOT, 'conf/chart/Chart.yaml'), 'utf8')) as Record<string, string>;
  const versions = {
    'package.json has the version': version,
    'Chart.yaml has the version': chart.version,
    'Chart.yaml has the appVersion': chart.appVersion,
  };
  for (const [place, found] of Object.entries(versions))
    if (found !== tag) throw new Error(`the image's tag is ${String(tag)}, but ${place} ${String(found)}`);
  return repository;
}

function nameImage(directory: string, repository: string): void {
  for (const name of fs.readdirSync(directory, { recursive: true, encoding: 'utf8' })) {
    if (!name.endsWith('.yaml')) continue;
    const text = fs.readFileSync(join(directory, name), 'utf8');
    const named = text
      .replace(/^ *# No registry can serve .*\n/m, '')
      .replaceAll(IMAGE_REPOSITORY, repository);
    fs.writeFileSync(join(directory, name), named);
  }
}

/** Writes `EXECUTABLE.tgz`. It has no script for npm to run, and npm refuses it on another processor. */
async function packForNpm(tree: string, executable: string, cpu: string): Promise<void> {
  const forBuilding = { scripts: undefined, devDependencies: undefined, engines: undefined };
  const packed = { ...manifest, ...forBuilding, os: ['linux'], cpu: [cpu] };
  fs.writeFileSync(join(tree, 'package.json'), JSON.stringify(packed, undefined, 2));
  fs.cpSync(executable, join(tree, manifest.bin.byway));
  await run(['npm', 'pack', '--loglevel=error'], tree);
  fs.copyFileSync(join(tree, `${manifest.name}-${version}.tgz`), `${executable}.tgz`);
}

function run(argv: readonly string[], cwd: string): Promise<void> {
  return execute(argv, { cwd, stdio: ['ignore', 'ignore', 'inherit'] });
}
