import { formatAddress } from '../../../src/model/net/address';
import { KUBERNETES_SLICE_MANAGER, Label, LEGACY_SLICE_MANAGER, MANAGER } from '../../../src/model/api/names';
import { readServiceSpec, resolveService } from '../../../src/proxy/services/resolve';
import { unpackEndpoints } from '../../../src/proxy/services/service';
import { readSlice } from '../../../src/proxy/services/endpoint-slices';
import { service } from '../../lab/manifests';

const HERE = { name: 'here', zone: 'east' };
const LEAVING = { ready: false, serving: true, terminating: true };
const UNREADY = { ready: false, serving: false };

function slice(endpoints, { manager = MANAGER, ...more } = {}) {
  return {
    metadata: { namespace: 'a', labels: { [Label.ServiceName]: 'web', [Label.SliceManagedBy]: manager } },
    addressType: 'IPv4',
    ports: [{ name: 'udp', protocol: 'UDP', port: 8080 }],
    endpoints: endpoints.map(([host, fields]) => ({ addresses: [`10.0.0.${host}`], ...fields })),
    ...more,
  };
}

function specOf(spec) {
  const object = service('web', { spec: { clusterIPs: ['10.96.0.1'], ...spec } });
  return readServiceSpec({ ...object, metadata: { ...object.metadata, namespace: 'a' } });
}

/** The UDP port, with each endpoint as its last byte. */
function resolved(slices, spec = {}) {
  const [{ ports }] = resolveService(
    specOf(spec),
    slices.flatMap((each) => readSlice(each) ?? []),
    HERE,
  ).vips;
  const { backends, draining = '', drop = false } = ports.find(({ protocol }) => protocol === 'UDP');
  const hosts = (list) =>
    unpackEndpoints(list, 'IPv4').map(({ address }) => Number(formatAddress(address).split('.')[3]));
  return { backends: hosts(backends), draining: hosts(draining), drop };
}

const zone = (name) => ({ hints: { forZones: [{ name }] } });
const node = (name, zoneName) => ({ hints: { forNodes: [{ name }], forZones: [{ name: zoneName }] } });
const LOCAL = { internalTrafficPolicy: 'Local' };

test.each([
  ['unset conditions read as ready', [[1], [2, { conditions: UNREADY }]], {}, [1], []],
  ['a leaving endpoint only drains while one is ready', [[1], [2, { conditions: LEAVING }]], {}, [1], [2]],
  [
    'leaving ones serve when none is ready',
    [
      [1, { conditions: UNREADY }],
      [2, { conditions: LEAVING }],
    ],
    {},
    [2],
    [],
  ],
  [
    'forced ready counts although not serving',
    [[1, { conditions: { ready: true, serving: false } }]],
    {},
    [1],
    [],
  ],
  ['only the first address counts', [[1, { addresses: ['10.0.0.7', '10.0.0.8'] }]], {}, [7], []],
  [
    "Local takes this node's",
    [
      [1, { nodeName: 'here' }],
      [2, { nodeName: 'there' }],
    ],
    LOCAL,
    [1],
    [2],
  ],
  [
    'Local falls back by itself',
    [
      [1, { nodeName: 'here', conditions: LEAVING }],
      [2, { nodeName: 'there' }],
    ],
    LOCAL,
    [1],
    [2],
  ],
  [
    'zone hints are followed',
    [
      [1, zone('east')],
      [2, zone('west')],
    ],
    {},
    [1],
    [2],
  ],
  ['but not if one lacks them', [[1, zone('east')], [2]], {}, [1, 2], []],
  [
    'nor if none matches',
    [
      [1, zone('north')],
      [2, zone('west')],
    ],
    {},
    [1, 2],
    [],
  ],
  [
    'node hints come first',
    [
      [1, node('here', 'east')],
      [2, node('there', 'east')],
    ],
    {},
    [1],
    [2],
  ],
  [
    'and fall back to the zone',
    [
      [1, node('other', 'east')],
      [2, node('there', 'west')],
    ],
    {},
    [1],
    [2],
  ],
])('%s', (_, endpoints, spec, backends, draining) => {
  expect(resolved([slice(endpoints)], spec)).toEqual({ backends, draining, drop: false });
});

test('Local drops when the endpoints are all elsewhere, and refuses when there are none', () => {
  expect(resolved([slice([[2, { nodeName: 'there' }]])], LOCAL)).toMatchObject({ backends: [], drop: true });
  expect(resolved([slice([])], LOCAL)).toMatchObject({ backends: [], drop: false });
});

test('slices are merged, by port name and protocol, within one family', () => {
  const slices = [
    slice([[2], [1]]),
    slice([[1, { conditions: UNREADY }], [2]]),
    slice([[3]], { ports: [{ name: 'udp', protocol: 'TCP', port: 8080 }] }),
    slice([[4]], { ports: [{ name: 'other', protocol: 'UDP', port: 8080 }] }),
    slice([[5]], { ports: [{ name: 'udp', protocol: 'UDP' }] }),
    slice([[6]], { addressType: 'FQDN' }),
    slice([[7, { addresses: ['fd00::7'] }]], { addressType: 'IPv6' }),
    slice([], { ports: null, endpoints: null }),
  ];
  expect(resolved(slices).backends).toEqual([1, 2]);
});

test('whose slices are used depends on the selector', () => {
  const managers = [MANAGER, LEGACY_SLICE_MANAGER, KUBERNETES_SLICE_MANAGER, 'someone'];
  const slices = managers.map((manager, index) => slice([[index + 1]], { manager }));
  expect(resolved(slices).backends).toEqual([1]);
  expect(resolved(slices.slice(1)).backends).toEqual([2]);
  expect(resolved(slices, { selector: undefined }).backends).toEqual([4]);
});

test('a headless Service needs no rules, and affinity lasts three hours by default', () => {
  expect(specOf({ clusterIPs: ['None'] })).toBeUndefined();
  expect(specOf({ sessionAffinity: 'ClientIP' }).affinitySeconds).toBe(10_800);
  expect(specOf({}).affinitySeconds).toBeUndefined();
});
