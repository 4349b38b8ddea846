import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { GO_ARCH, obtainKubernetes } from '../../../build/setup/kubernetes';
import { KUBERNETES_PROGRAMS, KUBERNETES_VERSION } from '../../../build/setup/requirements';

const program = (name, version = KUBERNETES_VERSION) => `#!/bin/sh\necho ${name} v${version}\n`;

let scratch, directory, sources, server, served;

function putOnPath(bin, name, text) {
  mkdirSync(join(scratch, bin), { recursive: true });
  writeFileSync(join(scratch, bin, name), text, { mode: 0o755 });
}

beforeEach(async () => {
  jest.spyOn(console, 'error').mockImplementation(() => {});
  scratch = mkdtempSync(join(tmpdir(), 'byway-setup-'));
  directory = join(scratch, 'cache');
  mkdirSync(directory);
  served = {};
  for (const name of KUBERNETES_PROGRAMS) {
    served[name] = program(name);
    served[`${name}.sha256`] = createHash('sha256').update(program(name)).digest('hex');
  }
  server = createServer(({ url }, response) => {
    const known = url === `/release/v${KUBERNETES_VERSION}/bin/linux/${GO_ARCH}/${basename(url)}`;
    const body = known ? served[basename(url)] : undefined;
    response.writeHead(body === undefined ? 404 : 200).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  sources = {
    path: `${scratch}/first:${scratch}/second`,
    downloads: `http://127.0.0.1:${server.address().port}`,
  };
});

afterEach(() => {
  server.close();
  rmSync(scratch, { recursive: true });
  jest.restoreAllMocks();
});

test('takes the pinned version from PATH, passing over another', async () => {
  putOnPath('first', 'kubectl', program('kubectl', `${KUBERNETES_VERSION}1`));
  for (const name of KUBERNETES_PROGRAMS) putOnPath('second', name, program(name));
  expect((await obtainKubernetes(directory, sources)).kubectl).toBe(join(scratch, 'second/kubectl'));
});

test('prefers conda-forge to downloads', async () => {
  const create = `mkdir -p ${directory}/conda/bin && cd ${directory}/conda/bin && touch ${KUBERNETES_PROGRAMS.join(' ')}`;
  putOnPath('first', 'mamba', `#!/bin/sh\n${create}\n`);
  expect((await obtainKubernetes(directory, sources)).kubelet).toBe(join(directory, 'conda/bin/kubelet'));
});

test('downloads the release when conda fails', async () => {
  putOnPath('first', 'conda', '#!/bin/sh\nexit 1\n');
  const programs = await obtainKubernetes(directory, sources);
  expect(Object.keys(programs)).toEqual(KUBERNETES_PROGRAMS);
  expect(execFileSync(programs.kubelet, { encoding: 'utf8' })).toBe(`kubelet v${KUBERNETES_VERSION}\n`);
});

test('refuses and deletes a download that fails its checksum', async () => {
  served.kubelet += '# altered\n';
  await expect(obtainKubernetes(directory, sources)).rejects.toThrow('/kubelet does not match its checksum');
  expect(existsSync(join(directory, 'kubelet'))).toBe(false);
});

test('says why each source failed', async () => {
  delete served['kube-apiserver.sha256'];
  await expect(obtainKubernetes(directory, sources)).rejects.toThrow(
    /no kube-apiserver .* on PATH; none of micromamba, mamba and conda .*; .*kube-apiserver.sha256` ended with 22/,
  );
});
