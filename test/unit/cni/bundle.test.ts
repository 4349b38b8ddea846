import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundlePlugin } from '../../../build/bundle';
import { ROOT } from '../../../build/paths';

test("the plugin's bundle has neither the Kubernetes client, commander nor anything else that is slow to load", async () => {
  const directory = mkdtempSync(join(tmpdir(), 'byway-bundle-'));
  try {
    const { chunkOf } = await bundlePlugin(directory);
    const inputs = [...chunkOf.keys()];
    // A call reads only the chunks that it needs.
    expect(Object.fromEntries(chunkOf)).toMatchObject({
      'src/cni/add.ts': 'main.js',
      'src/sandbox/attach-pod.ts': 'add.js',
      'src/state/records.ts': 'add.js',
      'src/proxy/nftables/dataplane.ts': 'rest.js',
      'node_modules/ipaddr.js/lib/ipaddr.js': 'add.js',
      'src/cni/ipam/add.ts': 'ipam.js',
      'src/proxy/programmer.ts': 'rest.js',
    });
    expect(
      inputs.filter((file) =>
        /@kubernetes|commander|zod|pino|^src\/(kube|agent(?!\/socket\/(client|protocol|replies)))\//.test(
          file,
        ),
      ),
    ).toEqual([]);
    // The iptables data plane loads only where it is used, and spawns programs that cost far more.
    const usual = inputs.filter((file) => !file.startsWith('src/proxy/iptables/'));
    const slow = /['"]node:(crypto|fs\/promises)['"]/;
    expect(usual.filter((file) => slow.test(readFileSync(join(ROOT, file), 'utf8')))).toEqual([]);
  } finally {
    rmSync(directory, { recursive: true });
  }
});
