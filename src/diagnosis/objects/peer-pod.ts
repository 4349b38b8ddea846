import type { Pod } from '../../kube/objects';
import { type LinkAddresses, linkAddressesIn } from '../../model/api/address-condition';
import { INSTANCE_LABEL } from '../../model/api/names';
import type { NamedPort } from '../../model/net/protocol';
import type { Labels } from '../../model/selector';
import { namedPortsOf } from './pod';

/** A pod that a policy may name as a peer. It is one from its ADD on, long before the kubelet may report it. */
export interface PeerPod {
  readonly namespace: string;
  readonly name: string;
  readonly createdAt: string;
  readonly labels: Labels;
  readonly namedPorts: readonly NamedPort[];
  readonly terminating: boolean;
  readonly links: readonly LinkAddresses[];
}

/** Keeps nothing of a pod that has neither secondary addresses nor a guest. */
export function trimPeerPod({ metadata, spec, status }: Pod): PeerPod | undefined {
  const { namespace, name, labels = {}, creationTimestamp: createdAt = '' } = metadata;
  const links = linkAddressesIn(status);
  if (links.length === 0 && !(INSTANCE_LABEL in labels)) return undefined;
  const terminating = metadata.deletionTimestamp !== undefined;
  return { namespace, name, createdAt, labels, namedPorts: namedPortsOf(spec), terminating, links };
}
