import type { DaemonSet } from '../../kube/objects';
import { Annotation } from '../../model/api/names';
import { multusKindOfContainer } from '../../model/npwg/multus';
import { parseQuantity } from '../../model/quantity';
import { warning } from '../check';
import type { ClusterFacts } from '../cluster/facts';
import { firstPacketProblems, memoryProblem, MULTUS_MEMORY_MIB } from '../multus';
import { some } from '../output/words';
import type { Problem } from '../../model/problem';

export interface ThickMultus {
  readonly namespace: string;
  readonly name: string;
  readonly container: string;
  readonly memoryLimit?: string;
}

export function readThickMultus({ metadata: { namespace, name }, spec }: DaemonSet): ThickMultus[] {
  return (spec?.template.spec?.containers ?? [])
    .filter((container) => multusKindOfContainer(container) === 'thick')
    .map((container) => ({
      namespace,
      name,
      container: container.name,
      memoryLimit: container.resources?.limits?.memory,
    }));
}

/** `shown` are the attachments that the report lists. */
export function multusProblems(
  facts: ClusterFacts,
  thickMultus: readonly ThickMultus[],
  shown: ReadonlySet<string>,
): Problem[] {
  const adopting =
    facts.daemons?.agents
      .filter(({ placement, multus }) => multus && placement === 'none')
      .map(({ node }) => node) ?? [];
  const attachments = new Map([...facts.attachments].filter(([name]) => shown.has(name)));
  return [
    ...(adopting.length > 0 ? firstPacketProblems(attachments, `Under Multus on ${some(adopting)}`) : []),
    ...allowedNamespacesIgnored(facts, shown),
    ...thickMultus.flatMap(({ namespace, name, container, memoryLimit }) =>
      memoryLimit !== undefined && (parseQuantity(memoryLimit) ?? Infinity) < MULTUS_MEMORY_MIB * 2 ** 20
        ? memoryProblem(
            memoryLimit,
            `Raise it with "kubectl -n ${namespace} set resources daemonset ${name} -c ${container} --limits=memory=${MULTUS_MEMORY_MIB}Mi"`,
          )
        : [],
    ),
  ];
}

function allowedNamespacesIgnored(
  { daemons, attachmentFacts }: ClusterFacts,
  shown: ReadonlySet<string>,
): Problem[] {
  const nodes = daemons?.agents.filter(({ multus }) => multus).map(({ node }) => node) ?? [];
  const annotated = [...shown].filter((name) => attachmentFacts?.get(name)?.allowedNamespaces.length);
  if (nodes.length === 0 || annotated.length === 0) return [];
  return [
    warning(
      'AllowedNamespacesIgnored',
      `Multus attaches the pods on ${some(nodes)}, and ignores the annotation ${Annotation.AllowedNamespaces} of ${some(annotated)}`,
      "Limit who may attach with Multus's namespaceIsolation and globalNamespaces. If every node runs Multus, remove the annotation",
    ),
  ];
}
