import { append } from '../../../model/groups';
import { parseAddress } from '../../../model/net/address';
import { check, error, warning, type CheckResult } from '../../check';
import { some } from '../../output/words';
import { unreachableFrom, type ExplainContext } from '../context';
import type { Path } from '../paths';

/** Appears only if the client's node, or without a client any node, finds that a backend doesn't answer. */
export function checkReachability(context: ExplainContext, paths: readonly Path[]): CheckResult | undefined {
  const { client, facts } = context;
  const nodes = client ? [client.nodeName ?? ''] : (facts.daemons?.agents.map(({ node }) => node) ?? []);
  const backends = paths.flatMap((path) => path.backends).filter(({ state }) => state !== 'not ready');
  const nodesByName = new Map<string, string[]>();
  const unreachableByNode = new Map(nodes.map((node) => [node, unreachableFrom(context, node)]));
  for (const [node, unreachable] of unreachableByNode) {
    for (const { address, pod } of unreachable.size > 0 ? backends : []) {
      const parsed = parseAddress(address);
      if (parsed && unreachable.has(parsed)) append(nodesByName, pod ? `${pod} (${address})` : address, node);
    }
  }
  if (nodesByName.size === 0) return undefined;

  const silence = `No answer to ARP or NDP from ${some([...nodesByName.keys()])} reaches the pods on ${some([...new Set([...nodesByName.values()].flat())])}`;
  const cure = "Check the backend's node, and the switches between the two";
  const isSilent = (node: string, path: Path): boolean => {
    const used = path.backends.flatMap((backend) =>
      backend.used ? (parseAddress(backend.address) ?? []) : [],
    );
    return used.length > 0 && used.every((address) => unreachableByNode.get(node)?.has(address));
  };
  const isCutOff = nodes.some((node) => paths.some((path) => isSilent(node, path)));
  const isEverywhere = nodes.every((node) => paths.every((path) => isSilent(node, path)));
  const effect = context.info.headless
    ? 'but DNS still lists them'
    : isCutOff
      ? 'and no other backend is left, so connections from there fail'
      : 'so new connections from there go to the other backends';
  const problem = (isEverywhere ? error : warning)('BackendUnreachable', `${silence}, ${effect}`, cure);
  return check('Reachability', `${nodesByName.size} not answering`, problem);
}
