import { drawChecks } from '../output/checks';
import { paragraphs, toned, type Line } from '../output/line';
import type { DrawOptions } from '../output/print';
import { count, some } from '../output/words';
import type { DoctorReport } from './judge';

const MAX_PROBLEMS = 5;

export function drawDoctorReport({ node, checks }: DoctorReport, { wide, columns }: DrawOptions): Line[] {
  const shown = wide
    ? checks
    : checks.map((each) => ({ ...each, problems: each.problems.slice(0, MAX_PROBLEMS) }));
  const problems = checks.flatMap((each) => each.problems);
  const omitted = problems.length - shown.flatMap((each) => each.problems).length;
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  const found = [
    ...(errors > 0 ? [count(errors, 'error')] : []),
    ...(problems.length > errors ? [count(problems.length - errors, 'warning')] : []),
  ];
  const conclusion =
    found.length === 0
      ? toned('good', 'This node is in order.')
      : toned(
          errors > 0 ? 'bad' : 'caution',
          `Found ${some(found)}${omitted > 0 ? `; -o wide shows the ${omitted} left out` : ''}.`,
        );
  return paragraphs([['Node ', toned('strong', node)]], drawChecks(shown, columns), [[conclusion]]);
}
