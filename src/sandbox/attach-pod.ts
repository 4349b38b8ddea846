import { existsSync } from 'node:fs';
import { type AttachedLink, attachLink } from '../attach/attach-link';
import { CniCode, CniError, step } from '../attach/cni-error';
import { reportedLink, withoutDefaultRoutes } from '../attach/cni-result';
import { defaultRoutes, replaceDefaultRoutes } from '../attach/default-route';
import { statusEntry } from '../attach/network-status-entry';
import type { PlannedLink } from '../attach/plan-links';
import { type Address, type Family, familyOf, formatAddress } from '../model/net/address';
import type { PodReference } from '../model/sandbox-record';
import type { JsonObject } from '../model/typed-json';
import type { Delegation } from '../state/record-format';
import { type Container, podCall } from './container-lock';
import { waitForLock } from './overdue-delegates';
import { type NewSandbox, setUp, type SetUpSteps } from './set-up';

export interface PodAttachment {
  readonly netnsPath: string;
  readonly pod: PodReference | undefined;
  /** The primary network: its config's name, its interface and its result. */
  readonly primary: { readonly name: string; readonly ifname: string; readonly result: JsonObject };
  readonly links: readonly PlannedLink[];
  readonly cniPath: string;
  readonly timeoutSeconds: number;
  readonly askAgent: NewSandbox['askAgent'];
}

/** Attaches a pod's networks and installs their Services. Returns the primary's result as it now holds. */
export function attachPod(container: Container, attachment: PodAttachment): Promise<JsonObject> {
  const { netnsPath, pod, primary, links, cniPath, timeoutSeconds, askAgent } = attachment;
  const delegates = { cniPath, timeoutSeconds, delegations: links.map(({ delegation }) => delegation) };
  const draft = {
    origin: 'attached',
    ifname: primary.ifname,
    configName: primary.name,
    pod,
    delegates,
  } as const;
  return setUp(container, { netnsPath, draft, askAgent }, async (steps) => {
    // The stored record lists every plugin, in case we are killed. A failure undoes only those that ran.
    const owe = (delegations: Delegation[]): void =>
      steps.amend({ delegates: { ...delegates, delegations } });
    const attached: AttachedLink[] = [];
    owe([]);
    await awaitDelegatesGc(container, timeoutSeconds);
    for (const link of links) {
      const before = attached.map(({ delegation }) => delegation);
      const call = podCall(container, delegates, netnsPath);
      attached.push(await attachLink(link, call, (delegation) => owe([...before, delegation])));
    }

    const gateways = takeDefaultRoute(steps, attached);
    const families = gateways.map(familyOf);
    const final = attached.map((link) => afterRouting(link, gateways, families));
    const result = withoutDefaultRoutes(primary.result, families);
    owe(final.map(({ delegation }) => delegation));
    steps.amend({
      links: final.map(({ delegation: { attachment, ifname }, reported }) => ({
        attachment,
        ifname,
        gateways: reported.gateways.map(formatAddress),
      })),
      networkStatus: [
        statusEntry(primary.name, primary.ifname, reportedLink(result, primary.ifname), { isPrimary: true }),
        ...final.map(({ delegation, reported, deviceInfo }) =>
          statusEntry(delegation.attachment, delegation.ifname, reported, { deviceInfo }),
        ),
      ],
    });
    return result;
  });
}

/** A collection that began before our record was written doesn't have us on its list. Later ones will. */
async function awaitDelegatesGc({ layout }: Container, timeoutSeconds: number): Promise<void> {
  if (!existsSync(layout.gcLock)) return;
  const lock = await waitForLock(layout.gcLock, () => timeoutSeconds);
  if (lock === undefined) throw new CniError(CniCode.TryAgainLater, 'delegates are still collecting garbage');
  lock.remove();
}

/** Honours `default-route`, and returns the gateways that the pod now has. */
function takeDefaultRoute(
  { netns, amend, save }: SetUpSteps,
  links: readonly AttachedLink[],
): readonly Address[] {
  const link = links.find(({ request }) => request.defaultRoute !== undefined);
  if (link === undefined) return [];
  const { request, reported } = link;
  const gateways = request.defaultRoute?.length ? request.defaultRoute : firstOfEachFamily(reported.gateways);
  const action = `route by default through ${request.attachment}`;
  if (gateways.length === 0) {
    throw new CniError(
      CniCode.InvalidAnnotation,
      `${action}: neither "default-route" nor its IPAM names a gateway`,
    );
  }
  amend({ replacedRoutes: defaultRoutes(netns, gateways.map(familyOf)) });
  save();
  step(CniCode.InvalidAnnotation, action, () => replaceDefaultRoutes(netns, request.interface, gateways));
  return gateways;
}

function firstOfEachFamily(addresses: readonly Address[]): Address[] {
  return addresses.filter((one) => one === addresses.find((other) => familyOf(other) === familyOf(one)));
}

/** CHECK would miss a removed route that a result still lists. */
function afterRouting(
  link: AttachedLink,
  gateways: readonly Address[],
  families: readonly Family[],
): AttachedLink {
  const kept = link.reported.defaultGateways.filter((gateway) => !families.includes(familyOf(gateway)));
  const defaultGateways = link.request.defaultRoute === undefined ? kept : [...gateways, ...kept];
  const result = withoutDefaultRoutes(link.delegation.result ?? {}, families);
  return {
    ...link,
    delegation: { ...link.delegation, result },
    reported: { ...link.reported, defaultGateways },
  };
}
