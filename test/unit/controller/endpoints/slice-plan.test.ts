import fc from 'fast-check';
import { fingerprintOf, trimSlice } from '../../../../src/diagnosis/objects/slice';
import { desiredEndpointsOf } from '../../../../src/diagnosis/desired-endpoints';
import { planSlices } from '../../../../src/controller/endpoints/slice-plan';

/** Pods `from` to `to`. Their ports `a` and `b` are swapped in every other one, and alike in every fifth. */
const anyState = fc.record({
  from: fc.nat(150),
  to: fc.nat(450),
  unreadyEvery: fc.integer({ min: 2, max: 300 }),
  target: fc.constantFrom(80, 81, 'a', 'b'),
});

function desiredState({ from, to, unreadyEvery, target }) {
  const service = {
    namespace: 'ns',
    name: 'web',
    uid: 'u',
    labels: {},
    families: ['IPv4'],
    ports: [{ name: '', protocol: 'TCP', target }],
  };
  const endpoints = Array.from({ length: Math.max(0, to - from) }, (_, index) => from + index).flatMap(
    (n) => {
      const namedPorts = ['a', 'b'].map((name, at) => ({
        name,
        protocol: 'TCP',
        port: n % 5 ? 80 + ((n + at) % 2) : 80,
      }));
      const pod = {
        name: `p${n}`,
        uid: `p${n}`,
        ready: n % unreadyEvery > 0,
        terminating: false,
        namedPorts,
      };
      return desiredEndpointsOf(service, { pod, node: {}, links: [{ IPv4: `10.0.${n >> 8}.${n & 255}` }] });
    },
  );
  return { service, endpoints };
}

function plan(stored, { service, endpoints }) {
  return planSlices(service, endpoints, [...stored.values()].map(trimSlice), (name) => stored.has(name));
}

const published = (stored) =>
  [...stored.values()].flatMap((slice) =>
    slice.endpoints.map((endpoint) => ({ endpoint, ports: slice.ports })),
  );
const podsIn = (stored) => new Set(published(stored).map(({ endpoint }) => endpoint.targetRef.uid));

test('after any history the slices hold each member once, no write hides one, and a second plan is empty', () => {
  fc.assert(
    fc.property(fc.array(anyState, { minLength: 1, maxLength: 5 }), (history) => {
      const stored = new Map();
      for (const wanted of history.map(desiredState)) {
        const before = podsIn(stored);
        const staying = wanted.endpoints.map((desired) => desired.podUid).filter((uid) => before.has(uid));
        const { first, second, remove } = plan(stored, wanted);
        for (const draft of [...first, ...second]) {
          stored.set(draft.metadata.name, draft);
          const present = podsIn(stored);
          expect(staying.filter((uid) => !present.has(uid))).toEqual([]);
        }
        for (const { name } of remove) stored.delete(name);

        const expected = wanted.endpoints.map(({ endpoint, ports }) =>
          JSON.stringify({ endpoint, ports: ports.list }),
        );
        expect(
          published(stored)
            .map((each) => JSON.stringify(each))
            .sort(),
        ).toEqual(expected.sort());
        const sizes = [...stored.values()].map((slice) => slice.endpoints.length);
        if (expected.length === 0) expect(sizes).toEqual([0]);
        else expect(sizes.filter((size) => size === 0 || size > 100)).toEqual([]);
        expect(plan(stored, wanted)).toEqual({ first: [], second: [], remove: [] });
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a guest that has migrated keeps its place in its slice', () => {
  const { service, endpoints } = desiredState({ from: 0, to: 150, unreadyEvery: 1000, target: 80 });
  const asGuest = (desired, uid = desired.podUid) => {
    const endpoint = { ...desired.endpoint, targetRef: { name: uid, uid } };
    return { ...desired, podUid: uid, endpoint, fingerprint: fingerprintOf(endpoint), isGuest: true };
  };
  const guests = endpoints.map((desired) => asGuest(desired));
  const drafts = plan(new Map(), { service, endpoints: guests }).first;
  const stored = new Map(drafts.map((slice) => [slice.metadata.name, slice]));
  // The first slice has room too, and is the fuller.
  const later = [...guests.slice(1, -1), asGuest(guests.at(-1), 'target')];
  const { first, second } = plan(stored, { service, endpoints: later });
  expect([...first, ...second].map((slice) => slice.endpoints.length)).toEqual([99, 50]);
});
