/** The annotations and fields of API objects. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import { invalidAllowedNamespaces } from '../../src/diagnosis/attachment-problems';
import { trimAttachment } from '../../src/diagnosis/objects/attachment';
import {
  AgentReport,
  globalNamespacesIn,
  missingParentsIn,
  warningsIn,
} from '../../src/model/api/agent-lease';
import { keyProblems, misplacedValues } from '../../src/model/api/metadata-keys';
import { peerSliceOf, readPeerSlice } from '../../src/model/api/peer-slice';
import { ordinalOf, reservationOf } from '../../src/model/api/reservation';
import { runtimeUidOf } from '../../src/model/api/runtime-uid';
import { formatPrefix } from '../../src/model/net/address';
import { commandToOpen, mayAttach, parseAllowedNamespaces } from '../../src/model/npwg/attachment-access';
import type { AttachmentName } from '../../src/model/npwg/attachment-name';
import { sourceRangesOf } from '../../src/model/service/source-ranges';
import { isPeersSnapshot } from '../../src/state/policy-format';
import { assertPrintable, ofSchema, ofText } from './target';
import { assertInteger, assertPrefix, ATTACHMENT, DNS_LABEL, strings } from './values';

const DATA = 'infra/data' as AttachmentName;
const SOURCE_RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const KINDS = ['Service', 'Pod', 'Ingress', 'Namespace', 'NetworkAttachmentDefinition'] as const;
const texts = z.array(z.string());

export const OBJECT_TARGETS = {
  'source-ranges': ofText(['10.1.0.0/24, fd00::/8,192.0.2.5'], (text) => {
    const annotated = (value: string) =>
      sourceRangesOf({ metadata: { namespace: 'shop', annotations: { [SOURCE_RANGES]: value } } });
    const ranges = annotated(text);
    assert.equal(ranges === undefined, text.trim() === '', 'a mistake opens the Service to everyone');
    if (!ranges) return;
    ranges.forEach(assertPrefix);
    const spec = { loadBalancerSourceRanges: text.split(',') };
    assert.deepEqual(sourceRangesOf({ metadata: { namespace: 'shop' }, spec }), ranges);
    assert.deepEqual(annotated(ranges.map(formatPrefix).join()) ?? [], ranges);
  }),

  'allowed-namespaces': ofText(['shop, team-a\nteam-b', '*'], (text) => {
    const allowedNamespaces = parseAllowedNamespaces(text);
    for (const entry of allowedNamespaces) assert(entry === '*' || DNS_LABEL.test(entry));
    const isListed = /(^|[\s,])(shop|\*)($|[\s,])/.test(text);
    assert.equal(mayAttach({ namespace: 'shop' }, DATA, { allowedNamespaces }, []), isListed);
    assert.match(commandToOpen(DATA, { allowedNamespaces }, ['a']), /^[-a-z0-9 ./=,]+$/);
    assertPrintable([invalidAllowedNamespaces(text)]);
  }),

  // One key, as the mutations of JSON leave keys alone.
  'metadata-keys': ofText(
    ['byway.dev/visibility', 'byway.io/claim', 'byway_dev.dmz', 'k8s.v1.cni.cncf.io/network', 'app'],
    (key) => {
      const entries = { [key]: 'x' };
      for (const kind of KINDS) {
        const [asAnnotation, asLabel] = [{ annotations: entries }, { labels: entries }].map((metadata) => {
          const problems = keyProblems(kind, metadata);
          assert(misplacedValues(kind, metadata, 'byway.dev/claim').length <= problems.length);
          return problems;
        });
        const problems = [...asAnnotation, ...asLabel];
        assert(!key.startsWith('byway.dev/') || problems.length > 0, 'both an annotation and a label');
        assertPrintable(problems);
        for (const { cause, cure } of problems) {
          assert(cause.length < 1024, 'too long for an Event');
          const [, field, meant] = /^Replace it with the (\w+) (\S+)$/.exec(cure) ?? [];
          if (meant) assert.deepEqual(keyProblems(kind, { [`${field}s`]: { [meant]: 'x' } }), []);
        }
      }
    },
  ),

  attachment: ofText(
    [
      '{"cniVersion":"1.0.0","type":"ipvlan","master":"eth1","mode":"l3s","ipam":{"type":"host-local","ranges":[[{"subnet":"10.1.0.0/24"}]]}}',
      '{"plugins":[{"type":"macvlan","master":"eth1","linkInContainer":false,"ipam":{"type":"byway","range":"fd00::/64"}},{"type":"byway","atach":false},]}',
    ],
    (config) => {
      const metadata = { namespace: 'infra', name: 'data', uid: 'a', resourceVersion: '1' };
      const info = trimAttachment({ metadata, spec: { config } });
      const { parents, sharedLink, invalid, invalidJson, unsupportedMode } = info;
      for (const parent of parents) assert.match(parent, /./s);
      assert(sharedLink === undefined || parents.includes(sharedLink));
      assert(
        info.ipam.ranges.every(({ first, last }) => typeof first === 'bigint' && typeof last === 'bigint'),
      );
      assertPrintable([invalid, invalidJson, unsupportedMode, ...info.keyProblems]);
      // Multus must be able to read what draws no complaint.
      if (!invalid && !invalidJson && config.trim() !== '') JSON.parse(config);
    },
  ),

  'peer-slice': ofSchema(
    z.object({ entries: z.array(z.object({ attachment: z.string(), selectors: texts, addresses: texts })) }),
    [{ entries: [{ attachment: DATA, selectors: ['a'], addresses: ['10.1.0.5', 'fd00::ff'] }] }],
    (slice) => {
      for (const { attachment, ...entry } of readPeerSlice(slice).entries) {
        assert.match(attachment, ATTACHMENT);
        assert(
          isPeersSnapshot({ entries: [{ ...entry, network: attachment }] }),
          'the plugin would refuse it',
        );
        for (const address of entry.addresses) assertInteger(Number(peerSliceOf(address).slice(6)), 0, 127);
      }
    },
  ),

  reservation: ofSchema(
    z.object({ name: z.string(), owner: z.string(), networks: z.string(), annotations: strings }),
    ['a@net1', '[{"name":"a","interface":"net1","ipam-claim-reference":"vm.a"}]'].map((networks) => ({
      ...{ name: 'db-10', owner: 'db', networks },
      annotations: { 'kubernetes.io/config.mirror': '0f5c1d52' },
    })),
    ({ name, owner, networks, annotations }) => {
      const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: owner, controller: true }];
      const ordinal = ordinalOf({ name, ownerReferences });
      if (ordinal) assert.equal(`${owner}-${ordinal.ordinal}`, name, 'two pods have one ordinal');
      assertInteger(ordinal?.ordinal ?? 0, 0, 2 ** 31 - 1);
      const reservation = reservationOf({ namespace: 'shop', networks, ordinal }, 'net1');
      assert.equal(reservation?.namespace ?? 'shop', 'shop', "another namespace's addresses");
      if (reservation?.kind === 'IPAMClaim') assert.match(reservation.name, /^\S(.*\S)?$/s);
      else assert.equal(reservation?.ordinal, ordinal?.ordinal);
      // It becomes part of a file's name.
      assert.match(runtimeUidOf({ uid: 'a', annotations }), /^\w[\w.-]{0,199}$/);
    },
  ),

  'agent-lease': ofText(['["eth1","A key has no effect. Remove it."]'], (text) => {
    const annotations = Object.fromEntries(Object.values(AgentReport).map((key) => [key, text]));
    const list = missingParentsIn(annotations);
    assert.deepEqual(globalNamespacesIn(annotations), list);
    assert.deepEqual(warningsIn(annotations), list ?? []);
    if (!list) return;
    assert(Array.isArray(JSON.parse(text)), 'damage passes for a report');
    for (const entry of list) assert.doesNotMatch(entry, /[\p{Cc}\p{Cf}]/u);
  }),
};
