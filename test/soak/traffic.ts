import type { Json } from '../lab/api';
import { everyKind, type HeldConnections, holdConnections, serveHeld } from '../lab/held-connections';
import { startHttpLoad } from '../lab/ingress';
import { BACKEND_PORT, SERVICE_PORT } from '../lab/manifests';
import { Pod } from '../lab/pod';
import { type Client, type Load, type Question, startLoad } from '../lab/traffic';
import { CLASSES } from './claims';
import { SITE } from './second-tenant';
import { isSecondary, list, type Stage } from './stage';
import { isTakeover, Takeovers } from './takeovers';

const INTERVAL_MS = 50;
/** Of each kind, through each balancer. */
const HELD = 4;

/** With changing backends a request may find none, or one that has just left. */
type Way =
  | 'by steady backends'
  | 'by changing backends'
  | 'through the load balancer'
  | 'as a policy allows'
  | 'against a policy';

interface Stream {
  name: string;
  way: Way;
  load: Load;
  held?: boolean;
  /** The takeovers that have cost it a request. Each may cost one. */
  excuses: Set<string>;
  /** The client's secondary address. A gateway puts the balancer's in its place. */
  source?: string;
}

/** Requests of every kind that never stop, and are never retried. */
export class Traffic {
  readonly #streams: Stream[] = [];
  readonly #held: HeldConnections[] = [];
  #stopHttp: Awaited<ReturnType<typeof startHttpLoad>> | undefined;

  #httpSinceMs = 0;
  readonly #takeovers: Takeovers;

  constructor(private readonly stage: Stage) {
    this.#takeovers = new Takeovers(stage.cluster);
  }

  async start(): Promise<void> {
    const { residents, steady, moving, outsider, remote, tenant, second } = this.stage;
    const { ingress } = (await tenant.get('services/vip')).status.loadBalancer;
    const outside = ingress.map(({ ip }: Json) => ({ address: ip, port: SERVICE_PORT }));
    await this.#addEveryKind(outsider, 'through the load balancer', outside);
    await Promise.all(residents.map((backend) => serveHeld(backend, backend.name)));
    for (const [index, client] of [outsider, remote].entries()) {
      const addresses = await tenant.published(`${CLASSES[index]}-cluster`);
      this.#held.push(await holdConnections(client, everyKind(addresses, HELD)));
    }
    for (const [index, client] of residents.entries()) {
      await this.#addEveryKind(client, 'by steady backends', index === 0 ? steady : steady.toReversed());
      await this.#add(client, 'by changing backends', {
        ...moving[index]!,
        protocol: index === 0 ? 'tcp' : 'udp',
      });
    }
    const guarded = { address: await second.guarded.address(), port: BACKEND_PORT };
    await this.#add(residents[0]!, 'as a policy allows', guarded);
    await this.#add(second.stranger, 'against a policy', { ...guarded, timeoutMs: INTERVAL_MS });
    await this.checkHttp();
  }

  /** Judges the requests since the last call. */
  judge(): void {
    const { stage } = this;
    this.#takeovers.read();
    for (const { name, way, load, source, held, excuses } of this.#streams) {
      const [answers, failures] = [load.answers.splice(0), load.failures.splice(0)];
      if (way === 'against a policy') {
        stage.journal.count('requests that a policy dropped', failures.length);
        if (answers.length > 0) stage.journal.violation(`${name} passed a policy ${answers.length} times`);
        continue;
      }
      stage.journal.count(`requests answered ${way}`, answers.length);
      const elections = way === 'through the load balancer' ? this.#takeovers.recent : [];
      // A new flow's first reply may come to the next holder before the news of that flow.
      for (const takeover of held ? [] : elections.filter(isTakeover)) {
        if (excuses.has(takeover) || failures.shift() === undefined) continue;
        excuses.add(takeover);
        stage.journal.count('new requests lost to a takeover');
      }
      if (way !== 'by changing backends' && failures.length > 0) {
        stage.journal.violation(
          [`${name} lost ${failures.length}: ${[...new Set(failures)]}`, ...elections].join('\n  '),
        );
      }
      const stray = answers.find(
        (answer) =>
          answer.source !== (source ?? answer.source) ||
          !isSecondary(stage, answer.source) ||
          !isSecondary(stage, answer.address),
      );
      if (stray) stage.journal.violation(`${name} left its network: ${JSON.stringify(stray)}`);
    }
  }

  /** Throws unless each connection through the VRRP and the BGP balancer has lasted. */
  async checkHeld(): Promise<void> {
    for (const held of this.#held)
      this.stage.journal.count('held connections found open', (await held.expectKept()).length * HELD);
  }

  /** Throws unless each request through the Ingress since the last call was answered. */
  async checkHttp(): Promise<void> {
    const { outsider, second, journal } = this.stage;
    const [stop, sinceMs] = [this.#stopHttp, this.#httpSinceMs];
    this.#httpSinceMs = Date.now();
    this.#stopHttp = await startHttpLoad(outsider, `http://${second.ingressAddress}/`, SITE);
    const { answers = {}, failures = [] } = (await stop?.()) ?? {};
    for (const count of Object.values(answers)) journal.count('requests answered through the Ingress', count);
    if (failures.length === 0) return;
    if (!failures.every((each) => each.includes('ECONNREFUSED')) || !(await this.#wereNodesUnready(sinceMs)))
      throw new Error(`${failures.length} were lost: ${[...new Set(failures)]}`);
    journal.count('requests refused while Kubernetes took every node for unready', failures.length);
  }

  /** After an outage Kubernetes may take all nodes and their pods for unready, until each kubelet reaches it again. */
  async #wereNodesUnready(sinceMs: number): Promise<boolean> {
    return (await list(this.stage, '/api/v1/nodes')).every(({ status }) => {
      const ready = status.conditions.find(({ type }: Json) => type === 'Ready');
      return Date.parse(ready.lastTransitionTime) > sinceMs;
    });
  }

  /** Throws unless every stream was still asking. They end with the cluster. */
  async finish(): Promise<void> {
    await Promise.all(this.#streams.map(({ load }) => load.advance(1)));
    this.judge();
    this.stage.journal.count('takeovers of the VRRP balancer', this.#takeovers.count);
  }

  /** Each protocol is held at one of the two addresses, and fresh at the other. */
  async #addEveryKind(client: Client & { name: string }, way: Way, vips: readonly Question[]): Promise<void> {
    for (const [index, vip] of vips.entries()) {
      await this.#add(client, way, { ...vip, protocol: 'tcp', held: index === 0 });
      await this.#add(client, way, { ...vip, protocol: 'udp', held: index !== 0 });
    }
  }

  async #add(client: Client & { name: string }, way: Way, question: Question): Promise<void> {
    const { address, held, protocol } = question;
    this.#streams.push({
      name: `${held ? 'held' : 'fresh'} ${protocol} from ${client.name} to ${address}`,
      way,
      held,
      excuses: new Set(),
      source: client instanceof Pod ? await client.address('net1', address.includes(':') ? 6 : 4) : undefined,
      load: startLoad(client, { ...question, intervalMs: INTERVAL_MS }),
    });
  }
}
