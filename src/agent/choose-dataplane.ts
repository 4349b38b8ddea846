/** The agent's choice of data plane, by loading a Service's rules where no pod is. A kernel may lack any one module. */
import { Netns } from '../linux/netns';
import { describeError, hasCode } from '../model/errors';
import type { Address } from '../model/net/address';
import type { Dataplane, DataplaneName } from '../proxy/dataplane';
import type { Section } from '../proxy/section';
import { dataplaneNamed } from '../proxy/select-dataplane';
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
  const reasons: string[] = [];
  for (const name of names) {
    const dataplane = await dataplaneNamed(name);
    const reason = await whyUnusable(dataplane);
    if (reason === undefined) {
      log.info({ dataplane: name }, 'chose a data plane');
      return dataplane;
    }
    log.warn({ dataplane: name, reason }, 'a data plane does not work on this node');
    reasons.push(`${name} (${reason})`);
  }
  throw new Error(`this node's kernel and programs support none of these data planes: ${reasons.join(', ')}`);
}

async function whyUnusable(dataplane: Dataplane): Promise<string | undefined> {
  const netns = Netns.create();
  try {
    if (!(await dataplane.isUsable(netns))) return 'the kernel or the programs for it are missing';
    await dataplane.apply(netns, undefined, TRIAL);
    return undefined;
  } catch (error) {
    // Such as a passing lack of memory, for which no pod should move to another data plane.
    if (dataplane.name === 'nftables' && !hasCode(error, 'ENOENT', 'ENOTSUP')) throw error;
    return `the kernel lacks a module that \`byway doctor\` can name: ${describeError(error)}`;
  } finally {
    await netns.close();
  }
}
