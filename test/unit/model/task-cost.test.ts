import { TaskCost } from '../../../src/model/task-cost';

function costsAfter(...durationsMs) {
  const cost = new TaskCost();
  return durationsMs.map((durationMs) => {
    cost.note(durationMs);
    return cost.ms;
  });
}

test("one or two stalls don't raise a task's cost, also in its first runs", () => {
  expect(costsAfter(900, 2, 2, 400, 3000, 2)).toEqual([0, 0, 2, 2, 2, 2]);
});

test('a task that has grown costs more from its third run, and less as soon as it has shrunk', () => {
  expect(costsAfter(2, 2, 2, 80, 90, 85, 2).slice(3)).toEqual([2, 2, 80, 2]);
});
