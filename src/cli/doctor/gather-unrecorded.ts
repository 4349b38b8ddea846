import { join } from 'node:path';
import { readCachedAdd, RUNTIME_CACHE } from '../../install/libcni-cache';
import { namesIn } from '../../linux/optional-files';
import { Netns } from '../../linux/netns';
import { listRoutes } from '../../linux/rtnetlink/routes';
import { ROUTE_PROTOCOL } from '../../proxy/marks';
import type { StateLayout } from '../../state/layout';
import { readAllRecords } from '../../state/records';

/** Names the runtime's pods that have Byway's routes, and no record that can be read. */
export async function gatherUnrecorded(layout: StateLayout, root: string): Promise<string[]> {
  const programmed = new Map<number, string>();
  for (const [path, name] of runtimePods(root)) {
    const netns = Netns.open(join(root, path));
    try {
      if (netns && !netns.isOwn && listRoutes(netns).some(({ protocol }) => protocol === ROUTE_PROTOCOL))
        programmed.set(netns.inode, name);
    } finally {
      await netns?.close();
    }
  }
  // Records last: a pod that is starting has its record before its routes.
  for (const { netns } of readAllRecords(layout).records) programmed.delete(netns.inode);
  return [...programmed.values()];
}

/** Each pod's name, by the path of its network namespace. */
function runtimePods(root: string): Map<string, string> {
  const directory = join(root, RUNTIME_CACHE);
  const adds = namesIn(directory).flatMap((file) => readCachedAdd(join(directory, file)) ?? []);
  return new Map(
    adds.flatMap(({ containerId, args, netns = '', sandboxes }) => {
      const pod = args.get('K8S_POD_NAME');
      const name = pod
        ? `${args.get('K8S_POD_NAMESPACE') ?? ''}/${pod}`
        : `container ${containerId.slice(0, 13)}`;
      // /var/run is an absolute link, which under another root would lead back into our own.
      const paths = [netns, ...sandboxes].filter((path) => path.startsWith('/'));
      return paths.map((path) => [path.replace(/^\/var\/run\//, '/run/'), name] as const);
    }),
  );
}
