import fc from 'fast-check';
import { SelectorIndex } from '../../../../src/controller/endpoints/selector-index';
import { Store } from '../../../../src/kube/store';
import { fromLabelSelector, matches } from '../../../../src/model/selector';

const service = (namespace, selector) => ({
  namespace,
  intent: { served: true, backends: { from: 'spec', selector } },
});

function setUp() {
  const [pods, services] = [new Store(), new Store()];
  return { pods, services, selectors: new SelectorIndex(pods, services) };
}

test('after any history, the indexes find what a full search would', () => {
  const [namespace, key, value] = [
    ['a', 'b'],
    ['x', 'y'],
    ['1', '2'],
  ].map((list) => fc.constantFrom(...list));
  const operator = fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist');
  const selector = fc.array(fc.record({ key, operator, values: fc.array(value, { maxLength: 3 }) }), {
    maxLength: 3,
  });
  const writes = (object) => fc.array(fc.tuple(fc.nat(4), fc.option(object, { nil: undefined })));
  const anyPod = fc.record({ namespace, labels: fc.dictionary(key, value) });
  const anyService = fc.tuple(namespace, selector).map((args) => service(...args));
  fc.assert(
    fc.property(writes(anyPod), writes(anyService), (podWrites, serviceWrites) => {
      const { pods, services, selectors } = setUp();
      for (const [id, pod] of podWrites) pods.put(`${id}`, '', pod && { id, ...pod });
      for (const [id, each] of serviceWrites) services.put(`${id}`, '', each && { id, ...each });
      const selects = (each, pod) =>
        each.namespace === pod.namespace && matches(each.intent.backends.selector, pod.labels);
      const ids = (list) => list.map(({ id }) => id).sort();
      for (const pod of pods.values())
        expect(ids(selectors.servicesOf(pod))).toEqual(
          ids(services.values().filter((each) => selects(each, pod))),
        );
      for (const each of services.values())
        expect(ids(selectors.podsOf(each))).toEqual(ids(pods.values().filter((pod) => selects(each, pod))));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a look-up reads no more labels among 1,000 Services and pods that share a label than among 10', () => {
  function readsAmong(count) {
    const { pods, services, selectors } = setUp();
    let reads = 0;
    for (let n = 0; n < count; n++) {
      const labels = { app: 'shop', instance: `i${n}` };
      pods.put(`${n}`, '', {
        namespace: 'ns',
        labels: new Proxy(labels, { get: (target, name) => (reads++, target[name]) }),
      });
      services.put(`${n}`, '', service('ns', fromLabelSelector({ matchLabels: labels })));
    }
    reads = 0;
    expect(selectors.servicesOf(pods.get('5')).flatMap((each) => selectors.podsOf(each))).toHaveLength(1);
    return reads;
  }
  expect(readsAmong(1000)).toBe(readsAmong(10));
});
