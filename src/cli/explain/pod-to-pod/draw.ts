import { drawChecks } from '../../output/checks';
import { paragraphs, toned, type Line } from '../../output/line';
import type { DrawOptions } from '../../output/print';
import { conclusion } from '../draw';
import { drawConnections } from '../policy/draw';
import type { PodToPodExplanation } from './judge';

export function drawPodToPod(explanation: PodToPodExplanation, { wide, columns }: DrawOptions): Line[] {
  const { pod, client, connections, steps } = explanation;
  return paragraphs(
    [['Pod ', toned('strong', pod), ', from pod ', toned('strong', client)]],
    drawConnections(connections, wide),
    drawChecks(steps, columns),
    conclusion(explanation, columns),
  );
}
