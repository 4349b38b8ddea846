import { readFileSync } from 'node:fs';
import { release } from 'node:os';
import { gunzipSync } from 'node:zlib';
import { onHost } from '../../install/paths';
import { unlessAbsent } from '../../linux/optional-files';
import { Netns } from '../../linux/netns';
import { describeError, hasCode } from '../../model/errors';
import { DATAPLANE_NAMES, type DataplaneName } from '../../proxy/dataplane';
import { firstUsableDataplane } from '../../proxy/select-dataplane';

export interface KernelFacts {
  readonly release: string;
  /** The agent's if that works here, else the first that does. */
  readonly backend?: DataplaneName;
  /** Why there is none. */
  readonly failure?: string;
  /** The options that are built in or modules, without `CONFIG_`. Absent where the node doesn't say. */
  readonly options?: ReadonlySet<string>;
}

export async function gatherKernel(
  hostRoot: string,
  preferred: DataplaneName | undefined,
): Promise<KernelFacts> {
  const facts = { release: release(), options: readOptions(hostRoot) };
  const netns = Netns.open('/proc/self/ns/net');
  if (!netns) return { ...facts, failure: 'the kernel has no network namespaces' };
  try {
    const { name } = await firstUsableDataplane(netns, [preferred ?? 'nftables', ...DATAPLANE_NAMES]);
    return { ...facts, backend: name };
  } catch (error) {
    if (hasCode(error, 'EPERM')) throw error;
    return { ...facts, failure: describeError(error) };
  } finally {
    await netns.close();
  }
}

/** A trial rule would tell more, but would load modules. */
function readOptions(hostRoot: string): Set<string> | undefined {
  for (const path of [`/boot/config-${release()}`, `/lib/modules/${release()}/config`, '/proc/config.gz']) {
    const bytes = unlessAbsent(() => readFileSync(onHost(hostRoot, path)));
    if (!bytes) continue;
    const text = (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
    return new Set(text.match(/(?<=^CONFIG_)\w+(?==[ym]$)/gm));
  }
  return undefined;
}
