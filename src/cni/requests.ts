/** Finding out which networks a pod wants, and what they are. */
import { splitAttachmentName } from '../model/attachment-name';
import { describeError } from '../model/errors';
import { POD_ANNOTATIONS } from '../model/names';
import { parseNetworksAnnotation, type NetworkRequest } from '../model/networks-annotation';
import type { CniArgs } from '../sandbox/cni-args';
import { CniCode, CniError, step } from '../sandbox/cni-error';
import type { Wish } from '../sandbox/delegations';
import { prepare } from '../state/agent-client';
import type { PodReference, RecordedLink } from '../state/sandbox-record';
import { Snapshot } from '../state/snapshot';
import type { Call } from './call';

export function podOf(args: CniArgs): PodReference | undefined {
  const [namespace, name, uid] = ['NAMESPACE', 'NAME', 'UID'].map((key) => args.get(`K8S_POD_${key}`));
  return namespace && name ? { namespace, name, ...(uid ? { uid } : {}) } : undefined;
}

/** What Byway is to attach. Refuses what the pod may not have. */
export function requestsToAttach(
  call: Call,
  pod: PodReference | undefined,
  primaryIfname: string,
): NetworkRequest[] {
  const text = annotationOf(call, pod);
  if (text === undefined) {
    throw new CniError(
      CniCode.TryAgainLater,
      `the runtime passed no annotations, and Byway's agent didn't supply them: start the agent, ` +
        `and give Byway's entry in the conflist the capability ${POD_ANNOTATIONS}`,
    );
  }
  const namespace = namespaceOf(pod);
  const subject = pod ? `pod ${pod.namespace}/${pod.name}` : 'the pod';
  const requests = step(CniCode.InvalidAnnotation, subject, () => parseNetworksAnnotation(text, namespace));
  const { namespaceIsolation, globalNamespaces } = call.config;
  const allowed = [...new Set([namespace, ...globalNamespaces])];
  for (const { attachment, interface: ifname } of requests) {
    // Undoing the delegate's failure would delete the link that has the name.
    if (ifname === primaryIfname || ifname === 'lo') {
      throw new CniError(
        CniCode.InvalidAnnotation,
        `${subject} already has an interface ${ifname}, so ${attachment} can't take that name`,
      );
    }
    if (namespaceIsolation && !allowed.includes(splitAttachmentName(attachment).namespace)) {
      const rule = `namespace isolation allows only attachments in ${allowed.join(', ')}`;
      throw new CniError(CniCode.AttachmentForbidden, `${subject} may not use ${attachment}: ${rule}`);
    }
  }
  return requests;
}

/** Looks up each request's attachment, in a snapshot that the agent, if it runs, has just brought up to date. */
export function wishesFor({ layout }: Call, requests: readonly NetworkRequest[]): Wish[] {
  const reply = prepare(layout, {
    attachments: [...new Set(requests.map(({ attachment }) => attachment))],
  });
  const snapshot = new Snapshot(layout);
  return requests.map((request) => {
    const subject = `NetworkAttachmentDefinition ${request.attachment}`;
    if (reply?.missing.includes(request.attachment)) {
      throw new CniError(CniCode.TryAgainLater, `${subject} does not exist`);
    }
    const known = step(CniCode.IoFailure, `look up ${subject}`, () =>
      snapshot.attachment(request.attachment),
    );
    if (known !== undefined) return { ...known, request };
    const why = reply ? "the agent couldn't fetch it" : "Byway's agent is not answering";
    throw new CniError(CniCode.TryAgainLater, `${subject} is not known on this node, and ${why}`);
  });
}

/** The links that Multus made, or nothing if that can't be told yet. The agent then fills them in. */
export function linksUnderMultus(call: Call, pod: PodReference | undefined): RecordedLink[] | undefined {
  const text = annotationOf(call, pod);
  if (text === undefined) return undefined;
  let requests: NetworkRequest[];
  try {
    requests = parseNetworksAnnotation(text, namespaceOf(pod));
  } catch (error) {
    // Multus has accepted it, and its network-status will say what it made of it.
    call.warn(describeError(error));
    return undefined;
  }
  if (requests.length > 0)
    prepare(call.layout, { attachments: requests.map(({ attachment }) => attachment) });
  return requests.map(({ attachment, interface: ifname }) => ({ attachment, ifname }));
}

function annotationOf({ config, layout }: Call, pod: PodReference | undefined): string | undefined {
  const passed = config.networksAnnotation;
  if (passed !== undefined) return passed;
  return pod === undefined ? '' : prepare(layout, { attachments: [], pod })?.networks;
}

/** Outside Kubernetes, as under cnitool, a bare name is in `default`. */
function namespaceOf(pod: PodReference | undefined): string {
  return pod?.namespace ?? 'default';
}
