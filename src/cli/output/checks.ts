import { describeUnchecked, type CheckResult } from '../check';
import { toned, wrap, type Line, type Span } from './line';
import type { Problem } from '../../model/problem';

export const MARK: Record<CheckResult['verdict'], Span> = {
  ok: toned('good', '✓'),
  warning: toned('caution', '!'),
  failed: toned('bad', '✗'),
  unknown: toned('faint', '?'),
};

const MIN_TEXT_WIDTH = 30;

/** One line for each check, with its problems and what it left unchecked beneath. */
export function drawChecks(checks: readonly CheckResult[], columns: number): Line[] {
  const nameWidth = Math.max(...checks.map(({ name }) => name.length)) + 2;
  const indent = ' '.repeat(nameWidth + 2);
  const width = Math.max(columns - indent.length, MIN_TEXT_WIDTH);
  const faint = (text: string): Line[] => wrap(text, width).map((row) => [toned('faint', row)]);
  return checks.flatMap(({ name, verdict, summary, problems, unchecked }) => {
    const [first = [], ...rest] = verdict === 'unknown' ? faint(summary) : [[summary]];
    const notes = unchecked.map(describeUnchecked).filter((text) => text !== summary);
    const beneath = [
      ...rest,
      ...problems.flatMap((each) => drawProblem(each, width)),
      ...notes.flatMap(faint),
    ];
    return [
      [MARK[verdict], ' ', toned('strong', name.padEnd(nameWidth)), ...first],
      ...beneath.map((line) => [indent, ...line]),
    ];
  });
}

/** For a problem that stands beneath no check. */
export function drawMarkedProblem(problem: Problem, columns: number): Line[] {
  const mark = MARK[problem.severity === 'error' ? 'failed' : 'warning'];
  return drawProblem(problem, columns - 2).map((line, row) => [row > 0 ? ' ' : mark, ' ', ...line]);
}

function drawProblem({ severity, reason, cause, cure }: Problem, columns: number): Line[] {
  const width = Math.max(columns, MIN_TEXT_WIDTH);
  const [first = '', ...rest] = wrap(`${reason}: ${cause}.`, width);
  return [
    [toned(severity === 'error' ? 'bad' : 'caution', reason), first.slice(reason.length)],
    ...rest.map((text) => [text]),
    ...wrap(`${cure}.`, width - 2).map((text, row) => [toned('good', row === 0 ? '→ ' : '  '), text]),
  ];
}
