/** A gateway forwards to any host on its link, so a namespace that is kept off a network gets no load balancer there. */
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import { append } from '../../model/groups';
import { commandToOpen, mayAttach } from '../../model/npwg/attachment-access';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Problem } from '../../model/problem';
import type { ControllerCaches } from '../caches/caches';

/** Why the namespace may not use the load balancers of the attachment's network, if it may not. */
export type IsolationCheck = (attachment: AttachmentName, namespace: string) => Problem | undefined;

/** Gives a function that makes one round's check, and tells `changed` when pods or agents may alter an answer. */
export function followIsolation(caches: ControllerCaches, changed: () => void): () => IsolationCheck {
  const termsOf = (pod?: PeerPod): string[] =>
    pod?.links.map(({ attachment }) => `${pod.namespace} ${attachment}`) ?? [];
  const podsOn = caches.peerPods.index(termsOf);
  caches.onIsolationChange(changed);
  caches.peerPods.onChange((before, after) => {
    const [old, next] = [termsOf(before), termsOf(after)];
    const isFirst = next.some((term) => !old.includes(term) && podsOn.get(term).size === 1);
    if (isFirst || old.some((term) => podsOn.get(term).size === 0)) changed();
  });

  return () => {
    const { globalNamespaces, networks, attachments } = caches;
    if (!globalNamespaces) return () => undefined;
    const joined = new Map<string, AttachmentName[]>();
    for (const name of attachments.keys() as AttachmentName[]) append(joined, networks.keyOf(name), name);
    return (attachment, namespace) => {
      const network: string = networks.keyOf(attachment);
      // Pods keep their links when an attachment is closed or deleted, and some nodes may have no isolation.
      const hasPods = (name: AttachmentName): boolean => podsOn.get(`${namespace} ${name}`).size > 0;
      const isOpen = (name: AttachmentName): boolean =>
        hasPods(name) || mayAttach({ namespace }, name, attachments.get(name) ?? {}, globalNamespaces);
      // A name in a PodNetwork opens nothing unless the attachment exists.
      const names = network === attachment ? [attachment] : (joined.get(network) ?? []);
      if (hasPods(attachment) || names.some(isOpen)) return undefined;
      return {
        reason: 'NetworkNotAllowed',
        cause: `The attachment ${attachment} isn't open to the namespace ${namespace}, so neither are its load balancers`,
        cure: `Have an administrator run "${commandToOpen(attachment, attachments.get(attachment) ?? {}, [namespace])}"`,
        mayBeTransient: true,
      };
    };
  };
}
