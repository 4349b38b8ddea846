/** What the snapshot's files for policies hold. */
import { isAddress } from '../model/net/address';
import { isProtocol, type NamedPort } from '../model/net/protocol';
import { isAttachmentName } from '../model/npwg/attachment-name';
import type { PeerSelector } from '../model/policy/peer-selector';
import type { IpBlock, PolicyRule, PortName, PortRange } from '../model/policy/policy';
import type { Requirement } from '../model/selector';
import { isJsonObject, isString } from '../model/typed-json';
import { isMac } from '../proxy/gateway/role';
import type { NetworkPeers } from '../proxy/policy/peers';
import type {
  NamespacePolicies,
  NodePolicy,
  NodeTarget,
  PodLabels,
  ServingGateway,
} from '../proxy/policy/view';
import { isNumber, isPort, isPortRange, isPrefix, listOf, oneOf, optional, shape } from './shapes';

export interface PodSnapshot extends PodLabels {
  /** As the runtime knows it. */
  readonly uid: string;
}

export interface PeersSnapshot {
  readonly entries: readonly NetworkPeers[];
}

const isSelector = listOf(
  shape<Requirement>({
    key: isString,
    operator: oneOf('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: listOf(isString),
  }),
);
const hasRangeFields = shape<PortRange>({ protocol: isProtocol, first: isPort, last: isPort });
const isRange = (value: unknown): boolean => hasRangeFields(value) && isPortRange(value);
const isName = shape<PortName>({ protocol: isProtocol, name: isString });
const arePolicyPorts = listOf((value) => isRange(value) || isName(value));
const areNamedPorts = listOf(shape<NamedPort>({ name: isString, protocol: isProtocol, port: isPort }));

const isPeerSelector = shape<PeerSelector>({
  id: isString,
  namespaces: (value) => isString(value) || isSelector(value),
  pods: isSelector,
  across: oneOf(undefined, true),
});
const isBlock = shape<IpBlock>({ cidr: isPrefix, except: listOf(isPrefix) });
const areRules = listOf(
  shape<PolicyRule>({
    index: isNumber,
    peers: optional(shape({ selectors: listOf(isPeerSelector), blocks: listOf(isBlock) })),
    ports: optional(arePolicyPorts),
  }),
);

export const isNamespacePolicies = shape<NamespacePolicies>({
  policies: listOf(
    shape<NodePolicy>({
      name: isString,
      attachments: listOf(isAttachmentName),
      networks: listOf(isString),
      podSelector: isSelector,
      ingress: optional(areRules),
      egress: optional(areRules),
    }),
  ),
  targets: listOf(
    shape<NodeTarget>({
      service: isString,
      network: isString,
      visibility: oneOf(undefined, 'namespace', 'dmz'),
      selector: optional(isSelector),
      addresses: optional(listOf(isAddress)),
      ports: arePolicyPorts,
      gateways: optional(
        listOf(shape<ServingGateway>({ addresses: listOf(isAddress), mac: optional(isMac) })),
      ),
    }),
  ),
});

export const isPodSnapshot = shape<PodSnapshot>({
  uid: isString,
  labels: (value) => isJsonObject(value) && Object.values(value).every(isString),
  namedPorts: areNamedPorts,
});

export const isPeersSnapshot = shape<PeersSnapshot>({
  entries: listOf(
    shape<NetworkPeers>({
      network: isString,
      selectors: listOf(isString),
      ports: optional(areNamedPorts),
      addresses: listOf(isAddress),
    }),
  ),
});
