/** The agent's choice of data plane, by loading a Service's rules where no pod is. A kernel may lack any one module. */
import { Netns } from '../linux/netns';
import { describeError, hasCode } from '../model/errors';
import type { Address } from '../model/net/address';
import type { Dataplane, DataplaneName } from '../proxy/dataplane';
import type { Section } from '../proxy/section';
import { firstDataplane, whyMissing } from '../proxy/select-dataplane';
import { packEndpoints } from '../proxy/services/service';
import type { Logger } from '../telemetry/log';

/** In 192.0.2.0/24. */
const example = (host: number): Address => `c000020${host}` as Address;

/** IPv4 without affinity: a kernel that lacks more still serves most Services, and `byway doctor` names the rest. */
const TRIAL: Section = {
  name: 'services',
  plans: [
    {
      family: 'IPv4',
      slot: 0,
      uplink: { links: [{ name: 'net1', index: 2 }], sources: [example(1)], nextHops: [] },
      vips: [
        {
          address: example(2),
          ports: [
            {
              protocol: 'TCP',
              port: 80,
              backends: packEndpoints([3, 4].map((host) => ({ address: example(host), port: 80 }))),
            },
          ],
        },
      ],
    },
  ],
};

/** The first of these that takes the rules. */
export async function chooseDataplane(names: readonly DataplaneName[], log: Logger): Promise<Dataplane> {
  const chosen = await firstDataplane(names, async (dataplane) => {
    const reason = await whyUnusable(dataplane);
    if (reason !== undefined)
      log.warn({ dataplane: dataplane.name, reason }, 'a data plane does not work on this node');
    return reason;
  });
  log.info({ dataplane: chosen.name }, 'chose a data plane');
  return chosen;
}

async function whyUnusable(dataplane: Dataplane): Promise<string | undefined> {
  const netns = Netns.create();
  try {
    const missing = await whyMissing(dataplane, netns);
    if (missing === undefined) await dataplane.apply(netns, undefined, TRIAL);
    return missing;
  } catch (error) {
    // Such as a passing lack of memory, for which no pod should move to another data plane.
    if (dataplane.name === 'nftables' && !hasCode(error, 'ENOENT', 'ENOTSUP')) throw error;
    return `the kernel lacks a module that \`byway doctor\` can name: ${describeError(error)}`;
  } finally {
    await netns.close();
  }
}
