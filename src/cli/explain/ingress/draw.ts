import { keyOf } from '../../../kube/objects';
import { drawChecks } from '../../output/checks';
import { paragraphs, toned, type Line } from '../../output/line';
import type { DrawOptions } from '../../output/print';
import { drawTree, type Tree } from '../../output/tree';
import { backendTrees, conclusion, portalTree } from '../draw';
import type { IngressExplanation } from './judge';

export function drawIngressExplanation(
  explanation: IngressExplanation,
  { wide, columns }: DrawOptions,
): Line[] {
  const { wayIn, proxies, routes, steps } = explanation;
  const pods = proxies?.pods.map(({ name, node, ready }) => ({
    label: [
      `${name}${node ? ` on ${node}` : ''}, `,
      ready ? toned('good', 'ready') : toned('bad', 'not ready'),
    ],
  }));
  const routeTrees = routes.map(({ route, service, network, backends }): Tree => ({
    label: [`${route} → `, toned('strong', service), network ? `, by network ${network}` : ''],
    children: backendTrees(backends, wide),
  }));
  return paragraphs(
    drawTree({
      label: ['Ingress ', toned('strong', keyOf(explanation))],
      children: [
        ...(wayIn ? [portalTree(wayIn, wide)] : []),
        ...(proxies ? [{ label: [`proxies ${proxies.name}`], children: pods }] : []),
        ...routeTrees,
      ],
    }),
    drawChecks(steps, columns),
    conclusion(explanation, columns),
  );
}
