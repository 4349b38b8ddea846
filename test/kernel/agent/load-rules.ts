/** Programs a namespace with generated Services and peers, prints the estimate of their memory, and ends. */
import { estimateRulesBytes } from '../../../src/agent/pods/rules-memory';
import { Netns } from '../../../src/linux/netns';
import { readTopology } from '../../../src/proxy/links/topology';
import { assertApplied, Programmer } from '../../../src/proxy/programmer';
import { dataplaneNamed } from '../../../src/proxy/select-dataplane';
import { onPort } from '../../../src/proxy/services/service';
import { program } from '../../../src/sandbox/program';
import { FileLock } from '../../../src/state/file-lock';
import { LockFileStore } from '../../../src/state/lock-file-store';

const { path, lock, dataplane, family, services, ports, backends, affinitySeconds, peers } = JSON.parse(
  process.argv[2],
);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));
/** In 10.96/16 and 10.11/16, or fd00:60::/64 and fd00:b::/64. */
const address = (subnet, host) =>
  (family === 'IPv4' ? `0a${subnet}` : `fd0000${subnet}`.padEnd(28, '0')) +
  host.toString(16).padStart(4, '0');

const pods = times(backends, (host) => address('0b', host + 1));
const list = times(services, (number) => ({
  namespace: 'default',
  name: `s${number}`,
  vips: [
    {
      address: address('60', number),
      ports: times(ports, (port) => ({
        protocol: 'TCP',
        port,
        backends: onPort(pods, port),
        affinitySeconds,
      })),
    },
  ],
}));
const rule = {
  peers: { selectors: [{ id: 'all' }], blocks: [] },
  ports: [{ protocol: 'TCP', first: 80, last: 80 }],
};
const policies = {
  policies: [{ networks: ['default/data'], podSelector: [], ingress: [rule] }],
  targets: [],
};
const group = new Set(times(peers ?? 0, (host) => address('0c', host)));
const view = {
  networkOf: (attachment) => attachment,
  servicesOn: () => list,
  isDmz: () => false,
  returnGatewaysOf: () => [],
  gatewayConfigOf: () => undefined,
  policy: {
    support: 'bridges',
    policiesIn: () => peers && policies,
    labelsOf: () => ({ labels: {}, namedPorts: [] }),
    peersOf: () => group,
  },
};
const links = [{ attachment: 'default/data', ifname: 'net1', gateways: [] }];
const records = [{ phase: 'ready', pod: { namespace: 'default', name: 'pod' }, links }];

dataplaneNamed(dataplane).then(async (chosen) => {
  const netns = Netns.open(path);
  const pod = { netns, store: new LockFileStore(FileLock.tryTake(lock)) };
  const result = await program(new Programmer(chosen), pod, {
    records,
    links: readTopology(netns),
    view,
  });
  assertApplied(result);
  console.log(estimateRulesBytes(dataplane, result.sections));
  await netns.close();
});
