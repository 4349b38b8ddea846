import { BywayProcesses } from '../lab/byway';
import { type Cluster, findCluster } from '../lab/cluster';
import type { Pod } from '../lab/pod';
import { Tenant } from '../lab/tenant';
import { ask, type Client, type Question, seen, type Tally } from '../lab/traffic';
import { eventually } from './eventually';

/** For the top of an e2e file: the shared cluster, and tenants that are removed when the file ends. */
export function useCluster(): {
  cluster: Cluster;
  byway: BywayProcesses;
  newTenant(label: string): Promise<Tenant>;
} {
  const cluster = findCluster();
  if (cluster === undefined)
    throw new Error("no test cluster is running: this file belongs in jest's e2e project");
  const tenants: Tenant[] = [];
  afterAll(async () => {
    await Promise.all(tenants.map((tenant) => tenant.remove()));
    await cluster.resetBackOffAfterOutage();
  });
  return {
    cluster,
    byway: new BywayProcesses(cluster),
    async newTenant(label) {
      const tenant = await Tenant.create(cluster, label);
      tenants.push(tenant);
      return tenant;
    },
  };
}

/** The pods' addresses on `net1`, sorted. */
export async function addressesOf(pods: readonly Pod[], family: 4 | 6 = 4): Promise<string[]> {
  return (await Promise.all(pods.map((pod) => pod.address('net1', family)))).sort();
}

/** Asks so often that chance leaves out one of a few backends less than once in a billion runs. */
export function sample(client: Client, question: Question): Promise<Tally> {
  return ask(client, question, 120);
}

/** Waits until a sample has no failure and reaches exactly these addresses. */
export function untilReaches(
  client: Client,
  question: Question,
  addresses: readonly string[],
): Promise<Tally> {
  return eventually(async () => {
    // A whole sample of time-outs would take minutes.
    expect((await ask(client, question)).failures).toEqual([]);
    const tally = await sample(client, question);
    expect(tally.failures).toEqual([]);
    expect(seen(tally, 'address')).toEqual([...addresses].sort());
    return tally;
  });
}

export function untilAllowed(client: Client, question: Question): Promise<void> {
  return eventually(async () => expect((await ask(client, question)).failures).toEqual([]));
}

/** Waits until several requests in a row get no answer at all. */
export function untilDropped(client: Client, question: Question): Promise<void> {
  return eventually(async () => {
    const { failures } = await ask(client, { ...question, timeoutMs: 200 }, 4);
    expect(failures).toEqual(Array(4).fill('Connection timed out'));
  });
}
