import { DeferredView } from '../../../src/agent/view/deferred-view';
import { isLarge } from '../../../src/agent/view/large-change';
import { endpoints, port, service } from '../proxy/samples';

const withBackends = (count) => {
  const addresses = Array.from({ length: count }, (_, host) => `10.0.${host >> 8}.${host & 255}`);
  return service('10.96.0.1', [port({ backends: endpoints(...addresses) })]);
};
const [small, larger, huge] = [3, 4, 1000].map(withBackends);

test.each([
  ['a small Service grows among small ones', { before: small, after: larger }, [small], false],
  [
    'a small Service changes its backends beside a huge one',
    { before: small, after: small },
    [small, huge],
    false,
  ],
  ['a small Service goes beside a huge one', { before: small }, [small, huge], false],
  ['a small Service grows beside a huge one', { before: small, after: larger }, [small, huge], true],
  ['a huge Service comes', { after: huge }, [], true],
  ['a huge Service goes', { before: huge }, [huge], true],
])('whether it is a large change when %s', (_, change, earlier, expected) => {
  expect(isLarge([change], earlier)).toBe(expected);
});

test("a view keeps a deferred network's first list, and follows the others, until it catches up", () => {
  const view = new DeferredView({ servicesOn: () => [huge] });
  view.defer('bulk', [small]);
  view.defer('bulk', [larger]);
  expect([view.servicesOn('bulk'), view.servicesOn('other')]).toEqual([[small], [huge]]);
  view.catchUp();
  expect(view.servicesOn('bulk')).toEqual([huge]);
});
