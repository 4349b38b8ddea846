/** What the plugin and the agent say to each other. */
import assert from 'node:assert/strict';
import { isAllocateReply, isPrepareReply, isProgramReply } from '../../src/agent/socket/replies';
import { parseRequest } from '../../src/agent/socket/requests';
import { objectInJson } from '../../src/model/typed-json';
import { addressKeyOf } from '../../src/state/address-records';
import { ofText, unlessRefused } from './target';
import { ADDRESS, INTERFACE } from './values';

const pod = { namespace: 'shop', name: 'web', uid: 'a' };
const FILE_NAME = /^[^/\0]+$/;

export const REQUESTS = [
  { op: 'prepare', pod, attachments: ['a/b'], attaches: true, globalNamespaces: ['default'] },
  { op: 'program', containerId: 'c1', durationMs: 1.5, status: { pod, addresses: ['10.1.0.5'] } },
  { op: 'notify', containerId: 'c1', call: { verb: 'DEL', failed: false, durationMs: 1.5 } },
  {
    op: 'allocate',
    pod,
    uid: 'a',
    ifname: 'net1',
    ipam: { range: '10.1.0.0/24' },
    requested: ['0a010005', null],
  },
  { op: 'release', key: 'shop_a_net1' },
];
export const REPLIES = [
  { missing: ['a/b'], networks: 'a/b', statusProblem: "can't reach the API server" },
  { programmed: true, statusProblem: "can't reach the API server" },
  { addresses: ['0a010005'], shared: true },
  { refusal: 'no address for net1', transient: false },
];

function assertStrings(...values: unknown[]): void {
  for (const value of values) assert.equal(typeof value, 'string');
}

export const AGENT_SOCKET_TARGETS = {
  'agent-request': ofText(
    REQUESTS.map((request) => JSON.stringify(request)),
    (line) => {
      const request = unlessRefused(() => parseRequest(line), Error);
      if (!request) return;
      if ('containerId' in request && ['program', 'notify'].includes(request.op))
        assert.match(request.containerId, /^\w[\w.-]*$/);
      switch (request.op) {
        case 'prepare': {
          const { namespace, name } = request.pod ?? pod;
          return assertStrings(
            namespace,
            name,
            ...(request.attachments ?? []),
            ...(request.globalNamespaces ?? []),
          );
        }
        case 'program':
          return request.status && assertStrings(request.status.pod.name, ...request.status.addresses);
        case 'allocate':
          assert.match(request.ifname, INTERFACE);
          assert.match(addressKeyOf(request.pod?.namespace, request.uid, request.ifname), FILE_NAME);
          return request.requested.forEach((address) => address === null || assert.match(address, ADDRESS));
        case 'release':
          return assert.match(request.key, FILE_NAME);
        case 'notify':
          // These become a metric's label and value.
          assert.match(request.call?.verb ?? 'ADD', /^(ADD|DEL)$/);
          return assert(!request.call || Number.isFinite(request.call.durationMs));
        default:
          assert.fail('an unknown operation');
      }
    },
  ),

  'agent-reply': ofText(
    REPLIES.map((reply) => JSON.stringify(reply)),
    (line) => {
      const reply = objectInJson(line);
      if (isPrepareReply(reply))
        assertStrings(...reply.missing, reply.networks ?? '', reply.statusProblem ?? '');
      if (isProgramReply(reply)) assertStrings(reply.statusProblem ?? '');
      if (!isAllocateReply(reply)) return;
      // These go into the pod's record, and onto its link.
      if ('refusal' in reply) assertStrings(reply.refusal);
      else for (const address of reply.addresses) assert.match(address, ADDRESS);
    },
  ),
};
