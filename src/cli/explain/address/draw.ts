import { describeReservation } from '../../../model/api/pod-address';
import { drawMarkedProblem } from '../../output/checks';
import { paragraphs, toned, wrap, type Line } from '../../output/line';
import type { DrawOptions } from '../../output/print';
import { drawTree, type Tree } from '../../output/tree';
import { some } from '../../output/words';
import type { AddressFinding } from './finding';
import type { AddressExplanation } from './judge';

const MAX_FINDINGS = 20;

export function drawAddressExplanation(
  { address, findings, problems, unchecked }: AddressExplanation,
  { wide, columns }: DrawOptions,
): Line[] {
  const shown = wide ? findings : findings.slice(0, MAX_FINDINGS);
  const rest = findings.length - shown.length;
  return paragraphs(
    [['Address ', toned('strong', address)]],
    ...shown.map((finding) => drawTree(treeOf(finding, wide))),
    rest > 0 ? [[toned('faint', `and ${rest} more, which -o wide shows`)]] : [],
    findings.length === 0 ? [['Found no pod, Service, range or pool with it.']] : [],
    problems.flatMap((problem) => drawMarkedProblem(problem, columns)),
    wrap(`Not checked: ${unchecked.join('; ')}.`, columns).map((row) => [toned('caution', row)]),
  );
}

function treeOf(finding: AddressFinding, wide: boolean): Tree {
  const { summary, holders = [], reservedFor, networkName } = finding;
  const named = (noun: string, ...names: (string | undefined)[]): string[] => {
    const known = names.filter((name) => name !== undefined);
    if (known.length === 0) return [];
    return [`${noun}${known.length > 1 ? 's' : ''} ${wide ? known.join(', ') : some(known)}`];
  };
  const details = [
    ...holders.map(({ interface: ifname, pod, since, adopted }) => {
      const whose = holders.length > 1 && pod !== undefined ? ` of ${pod}` : '';
      return `interface ${ifname}${whose}, ${adopted ? 'adopted from another IPAM plugin at' : 'since'} ${since}`;
    }),
    ...(reservedFor && holders.length > 0 ? [`reserved for ${describeReservation(reservedFor)}`] : []),
    ...named('interface', finding.interface),
    ...named('node', finding.node),
    ...named('Service', ...(finding.services ?? [])),
    ...named('claim', finding.claim),
    ...named('pool', ...(finding.pools ?? [])),
    ...(finding.ranges?.length === 0
      ? ["in no attachment's range"]
      : named('range', ...(finding.ranges ?? []))),
    ...named('network_name', networkName),
    ...named('attachment', ...(finding.attachments ?? [])),
    ...named('PodAddress', finding.podAddress),
  ];
  return { label: [toned('strong', summary)], children: details.map((text) => ({ label: [text] })) };
}
