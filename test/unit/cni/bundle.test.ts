import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleMain } from '../../../build/bundle';

test("the plugin's bundle has neither the Kubernetes client, commander nor anything else that is slow to load", async () => {
  const directory = mkdtempSync(join(tmpdir(), 'byway-bundle-'));
  try {
    const inputs = await bundleMain(directory);
    expect(inputs).toContain('src/cni/run.ts');
    expect(inputs.filter((file) => /@kubernetes|commander|zod|pino|^src\/(kube|agent)\//.test(file))).toEqual(
      [],
    );
    expect(readFileSync(join(directory, 'main.js'), 'utf8')).not.toMatch(
      /require\("(node:)?(crypto|fs\/promises)"\)/,
    );
  } finally {
    rmSync(directory, { recursive: true });
  }
});
