/** Finding out which networks a pod wants, and what they are. */
import type { PrepareReply } from '../agent/socket/protocol';
import type { CniArgs } from '../attach/cni-args';
import { CniCode, CniError, step } from '../attach/cni-error';
import type { LinkRequest } from '../attach/plan-links';
import { POD_ANNOTATIONS } from '../model/api/names';
import {
  type AttachingPod,
  type AttachmentAccess,
  commandToOpen,
  describeRefusal,
  mayAttach,
} from '../model/npwg/attachment-access';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { type NetworkRequest, parseNetworksAnnotation } from '../model/npwg/networks-annotation';
import type { PodReference } from '../model/sandbox-record';
import { Snapshot } from '../state/snapshot';
import type { AddCall } from './call';

export function podOf(args: CniArgs): PodReference | undefined {
  const [namespace, name, uid] = ['NAMESPACE', 'NAME', 'UID'].map((key) => args.get(`K8S_POD_${key}`));
  return namespace && name ? { namespace, name, ...(uid ? { uid } : {}) } : undefined;
}

/** What the pod asks Byway to attach. */
export function requestsToAttach(call: AddCall): NetworkRequest[] {
  const { pod, ifname: primaryIfname } = call;
  const text = annotationOf(call);
  if (text === undefined) {
    throw new CniError(
      CniCode.TryAgainLater,
      `the runtime passed no annotations, and Byway's agent didn't supply them: start the agent, ` +
        `and give Byway's entry in the conflist the capability ${POD_ANNOTATIONS}`,
    );
  }
  const namespace = namespaceOf(pod);
  const subject = describePod(pod);
  const requests = step(CniCode.InvalidAnnotation, subject, () => parseNetworksAnnotation(text, namespace));
  for (const { attachment, interface: ifname } of requests) {
    // Undoing the delegate's failure would delete the link that has the name.
    if (ifname === primaryIfname || ifname === 'lo') {
      throw new CniError(
        CniCode.InvalidAnnotation,
        `${subject} already has an interface ${ifname}, so ${attachment} can't take that name`,
      );
    }
  }
  return requests;
}

/**
 * Looks up each request's attachment, in a snapshot that the agent, if it runs, has just brought up to date.
 * Refuses what the pod may not have.
 */
export function linkRequestsFor(call: AddCall, requests: readonly NetworkRequest[]): LinkRequest[] {
  const { layout, config, pod } = call;
  const user: AttachingPod = { namespace: namespaceOf(pod), name: pod?.name };
  const { globalNamespaces } = config;
  const isAllowed = (attachment: AttachmentName, access: AttachmentAccess = {}): boolean =>
    globalNamespaces === undefined || mayAttach(user, attachment, access, globalNamespaces);
  const reply = prepare(
    call,
    requests.map(({ attachment }) => attachment),
  );
  const snapshot = new Snapshot(layout);
  return requests.map((request) => {
    const { attachment } = request;
    const subject = `NetworkAttachmentDefinition ${attachment}`;
    const isMissing = reply?.missing.includes(attachment) === true;
    const known = isMissing
      ? undefined
      : step(CniCode.IoFailure, `look up ${subject}`, () => snapshot.attachment(attachment));
    // A pod that may not use an attachment doesn't learn whether it exists.
    if ((known || isMissing) && !isAllowed(attachment, known)) {
      throw new CniError(
        CniCode.AttachmentForbidden,
        `${describePod(pod)} may not use ${attachment}: ${describeRefusal(user.namespace, globalNamespaces ?? [])}. ` +
          (reply
            ? ''
            : "Byway's agent is not answering, so a change to that annotation is not yet known here. ") +
          `An administrator can open it with: ${commandToOpen(attachment, known ?? {}, [user.namespace])}`,
      );
    }
    if (isMissing) throw new CniError(CniCode.TryAgainLater, `${subject} does not exist`);
    if (known && !snapshot.hasLost(known.network)) return { ...known, request };
    const what = known ? `the Services of ${subject} are` : `${subject} is`;
    const why = reply ? "the agent couldn't fetch it" : "Byway's agent is not answering";
    throw new CniError(CniCode.TryAgainLater, `${what} not known on this node, and ${why}`);
  });
}

/** The pod's networks annotation, from the runtime or else from the agent. */
export function annotationOf(call: AddCall): string | undefined {
  return call.config.networksAnnotation ?? (call.pod === undefined ? '' : prepare(call)?.networks);
}

/** An ADD's first question to the agent. Without `attachments` it is about those of the pod's annotation. */
export function prepare(
  { agent, config, pod }: AddCall,
  attachments?: readonly AttachmentName[],
): PrepareReply | undefined {
  const { attach: attaches, globalNamespaces } = config;
  return agent.prepare({
    pod,
    attachments: attachments && [...new Set(attachments)],
    ...(attaches && { attaches, globalNamespaces }),
  });
}

function describePod(pod: PodReference | undefined): string {
  return pod ? `pod ${pod.namespace}/${pod.name}` : 'the pod';
}

/** Outside Kubernetes, as under cnitool, a bare name is in `default`. */
export function namespaceOf(pod: PodReference | undefined): string {
  return pod?.namespace ?? 'default';
}
