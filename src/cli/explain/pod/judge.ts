import { keyOf } from '../../../kube/objects';
import type { LinkState } from '../../../model/api/pod-report';
import { formatAddress } from '../../../model/net/address';
import { balancerOfGateway } from '../../../model/npwg/attachment-access';
import type { Problem } from '../../../model/problem';
import type { CheckResult } from '../../check';
import { observe } from '../../cluster/pod-reports';
import type { ServiceReport } from '../../status/services';
import { linkOf } from '../link-problems';
import type { PodContext } from './gather';
import { selectingPolicies, type SelectingPolicy } from './policies';
import { backedServices, reachedServices, type BackedService } from './services';
import { podSteps } from './steps';

export interface PodInterface {
  readonly attachment: string;
  /** The PodNetwork that the attachment is in, or else the attachment. */
  readonly network: string;
  readonly interface?: string;
  readonly addresses: readonly string[];
  readonly mac?: string;
  /** Absent unless a current agent reports it. */
  readonly link?: LinkState;
}

export interface PodExplanation {
  readonly pod: string;
  readonly node?: string;
  /** The balancer whose gateway it is. A gateway is no client of Services. */
  readonly gatewayOf?: string;
  /** No step fails. A Service that is broken for every pod doesn't make it otherwise. */
  readonly works: boolean;
  readonly failure?: Problem & { readonly step: string };
  readonly networks: readonly PodInterface[];
  readonly policies: readonly SelectingPolicy[];
  readonly reaches: readonly ServiceReport[];
  readonly backs: readonly BackedService[];
  readonly steps: readonly CheckResult[];
  readonly unchecked: readonly string[];
}

export function explainPod(context: PodContext): PodExplanation {
  const { pod } = context;
  const gatewayOf = balancerOfGateway(pod);
  const backs = backedServices(context);
  const steps = podSteps(context, backs);
  const failed = steps.find(({ verdict }) => verdict === 'failed');
  const reaches = gatewayOf === undefined ? reachedServices(context) : [];
  const unseen =
    reaches.length + backs.length > 0 ? ['listeners, firewalls and the network between nodes'] : [];
  return {
    pod: keyOf(pod),
    node: pod.nodeName,
    gatewayOf,
    works: !failed,
    failure: failed?.problems[0] && { step: failed.name, ...failed.problems[0] },
    networks: interfacesOf(context),
    policies: selectingPolicies(context),
    reaches,
    backs,
    steps,
    unchecked: [...steps.flatMap((step) => step.unchecked.map(({ what }) => what)), ...unseen],
  };
}

function interfacesOf({ pod, facts }: PodContext): PodInterface[] {
  const { report, problemsHold } = observe(facts.daemons, pod);
  return pod.interfaces.flatMap((entry) => {
    const { attachment, addresses, mac } = entry;
    if (attachment === undefined) return [];
    const seen = report && linkOf(report, entry);
    const reported = facts.backends
      ?.get(pod.uid)
      ?.links.find((link) => link.attachment === attachment && link.interface === entry.interface);
    return {
      attachment,
      network: facts.networks.keyOf(attachment),
      interface: entry.interface ?? seen?.interface,
      addresses: [...new Set([...addresses, ...(reported?.addresses ?? [])])].map(formatAddress),
      mac,
      link: problemsHold ? seen?.state : undefined,
    };
  });
}
