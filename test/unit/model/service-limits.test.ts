import fc from 'fast-check';
import { LimitTracker } from '../../../src/model/service/limit-tracker';
import { oversizedServices, SERVICE_LIMITS } from '../../../src/model/service/limits';

const sized = (name, createdAt, size) => ({
  name,
  createdAt,
  size: { ports: 1, backends: 0, sourceRanges: 0, ...size },
});
const reasons = (services) =>
  Object.fromEntries([...oversizedServices(services)].map(([name, { reason }]) => [name, reason]));

test.each(Object.entries(SERVICE_LIMITS))('a Service may have %s up to %d', (measure, limit) => {
  const services = [sized('at', '1', { [measure]: limit }), sized('past', '1', { [measure]: limit + 1 })];
  expect(reasons(services)).toEqual({ past: 'ServiceTooLarge' });
});

test('in a full namespace the newcomer is refused, and a later one that fits is not', () => {
  const services = [
    sized('small', '5', { backends: 10 }),
    sized('newcomer', '4', { backends: 200_000 }),
    sized('huge', '1', { backends: 900_000 }),
    sized('old', '2', { backends: 200_000 }),
    sized('older', '1', { backends: 200_000 }),
  ];
  expect(reasons(services)).toEqual({ huge: 'ServiceTooLarge', newcomer: 'NamespaceLimitExceeded' });
});

test('after any history the tracker agrees with a fresh count, and has told of every change', () => {
  const anyChange = fc.tuple(
    fc.constantFrom('a', 'b', 'c', 'd', 'e'),
    fc.option(fc.constantFrom(1, 150_000, 240_000, 260_000), { nil: undefined }),
  );
  fc.assert(
    fc.property(fc.array(fc.array(anyChange, { maxLength: 3 }), { maxLength: 12 }), (rounds) => {
      const tracker = new LimitTracker();
      const [services, told] = [new Map(), new Set()];
      for (const changes of rounds) {
        for (const [name, backends] of changes) {
          const service = backends && sized(name, name, { backends });
          tracker.set('shop', name, service);
          if (service) services.set(name, service);
          else services.delete(name);
        }
        for (const key of tracker.settle()) if (!told.delete(key)) told.add(key);
        const refused = oversizedServices(services.values());
        expect(told).toEqual(new Set([...refused.keys()].map((name) => `shop/${name}`)));
        for (const name of 'abcde') expect(tracker.refusalOf('shop', name)).toEqual(refused.get(name));
      }
    }),
    { seed: 1 },
  );
});
