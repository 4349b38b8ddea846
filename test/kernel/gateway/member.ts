import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Netns } from '../../../src/linux/netns';
import { GATEWAY_INTERFACE } from '../../../src/model/api/balancer';
import {
  GATEWAY_SOCKET,
  type MemberConfig,
  type MemberState,
  parseMemberState,
} from '../../../src/model/gateway-protocol';
import { Daemon } from '../../lab/daemon';
import { eventually } from '../../support/eventually';
import { near, NEXT_HOPS, parsed, type Pod, ROUTER_ID, type Version, VERSIONS } from './rig';

const BYWAY = join(__dirname, '../../../dist/byway');
const CAPABILITIES = '-all,+net_admin,+net_raw';

/** `byway gateway` with no more rights than its pod has, and the agent's end of its socket. */
export class Member {
  readonly daemon: Daemon;
  state: MemberState = {};
  #socket: Socket | undefined;

  constructor(readonly pod: Pod) {
    this.daemon = new Daemon(pod, 'gateway');
  }

  /** Puts the programs where a user other than root can run them, wherever the checkout is. */
  static async create(pod: Pod): Promise<Member> {
    const script = `mount -t tmpfs tmpfs /run && mkdir /run/bin && cd /run/bin && touch byway keepalived bird &&
      mount --bind "$0" byway && for name in keepalived bird; do mount --bind "$(command -v $name)" $name; done`;
    await pod.run(['sh', '-c', script, BYWAY]);
    return new Member(pod);
  }

  async start(bgp?: object): Promise<void> {
    await this.daemon.start([
      ...['env', 'PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin', 'setpriv', '--reuid=65532', '--regid=65532'],
      ...[
        '--clear-groups',
        '--no-new-privs',
        ...['inh-caps', 'ambient-caps', 'bounding-set'].map((set) => `--${set}=${CAPABILITIES}`),
      ],
      ...[
        'byway',
        'gateway',
        '--metrics-address=127.0.0.1:9465',
        ...(bgp ? [`--bgp=${JSON.stringify(bgp)}`] : []),
      ],
    ]);
    this.state = {};
    await this.daemon.waitUntil(() => this.#connect(), { intervalMs: 20, timeoutMs: 120_000 });
    await this.until(() => this.state.publicKey !== undefined);
  }

  send(line: string | object): void {
    this.#socket!.write(`${typeof line === 'string' ? line : JSON.stringify(line)}\n`);
  }

  get holds(): boolean {
    return this.state.held !== undefined;
  }

  /** Of keepalived's two processes, on the pod. */
  get keepalivedPids(): string[] {
    return ['keepalived', 'vrrp'].map((name) =>
      readFileSync(this.pod.path(`/run/byway/${name}.pid`), 'utf8').trim(),
    );
  }

  async signalKeepalived(signal: string): Promise<void> {
    await this.pod.run(['sh', '-c', 'kill -s "$0" "$@"', signal, ...this.keepalivedPids]);
  }

  /** As if its keepalived got no processor for this long. */
  async stall(seconds: number): Promise<void> {
    const script = 'kill -s STOP "$@"; sleep "$0"; kill -s CONT "$@"';
    await this.pod.run(['sh', '-c', script, `${seconds}`, ...this.keepalivedPids]);
  }

  /** As when its container is killed. */
  async kill(): Promise<void> {
    const script = 'kill -s KILL $(cat "$0" /run/byway/*.pid)';
    await this.pod.run(['sh', '-c', script, join(this.pod.directory, 'gateway.pid')]);
    await eventually(() => !this.daemon.isRunning, { intervalMs: 20 });
  }

  metrics(): Promise<string> {
    return this.pod.run(['curl', '-sS', 'http://127.0.0.1:9465/metrics']);
  }

  until(check: () => unknown): Promise<void> {
    return this.daemon.waitUntil(check, { intervalMs: 20, timeoutMs: 25_000 });
  }

  untilRunning(): Promise<void> {
    return this.until(() => this.state.orders !== undefined);
  }

  async #connect(): Promise<void> {
    const netns = Netns.open(this.pod.netns)!;
    const socket = netns.inside(() => connect(GATEWAY_SOCKET));
    socket.on('close', () => this.#socket === socket && (this.state = {}));
    createInterface(socket)
      .on('line', (line) => (this.state = parseMemberState(line)!))
      .on('error', () => {});
    await Promise.all([
      new Promise((resolve, reject) => socket.on('connect', resolve).on('error', reject)),
      netns.close(),
    ]);
    this.#socket = socket;
  }
}

/** Waits until exactly one of them says that it holds all of its addresses. */
export function untilOneHolds(members: readonly Member[]): Promise<Member> {
  return eventually(
    () => {
      const holders = members.filter(({ holds }) => holds);
      assert.equal(holders.length, 1);
      assert.deepEqual(holders[0]!.state.held, holders[0]!.state.orders?.addresses.toSorted());
      return holders[0]!;
    },
    { intervalMs: 20, timeoutMs: 15_000 },
  );
}

/** Tells the members of one another, and which hosts' addresses to hold. */
export function order(
  members: readonly Member[],
  hosts: readonly number[],
  {
    version = 4 as Version,
    subnet = near,
    limits = [] as MemberConfig['limits'],
    keyOf = ({ state }: Member) => state.publicKey,
    waits = true,
  } = {},
) {
  const own = ({ pod }: Member) => parsed(near(pod.number, version));
  const sources = ({ pod }: Member) => VERSIONS.map((each) => parsed(near(pod.number, each)));
  const addresses = hosts.flatMap((host) => VERSIONS.map((each) => parsed(subnet(host, each))));
  return Promise.all(
    members.map((member) => {
      const others = members.filter((other) => other !== member);
      const config = {
        ...{
          routerID: ROUTER_ID,
          own: own(member),
          sources: sources(member),
          peers: others.map(own),
          addresses,
        },
        ...{ nextHops: NEXT_HOPS, index: member.pod.index, limits },
        replicas: others.map((each) => ({
          address: own(each),
          sources: sources(each),
          publicKey: keyOf(each),
        })),
      };
      member.send(config);
      return member.until(() => !waits || assert.deepEqual(member.state.orders, config));
    }),
  );
}

/** The bridge's end of a member's link. */
export async function portOf({ pod }: Member): Promise<string> {
  const [{ link_index: index }] = JSON.parse(
    await pod.run(['ip', '-json', 'link', 'show', GATEWAY_INTERFACE]),
  );
  const ports: { ifindex: number; ifname: string }[] = JSON.parse(
    await pod.site.run(['ip', '-json', 'link']),
  );
  return ports.find(({ ifindex }) => ifindex === index)!.ifname;
}

export async function setPort(member: Member, setting: string) {
  await member.pod.site.ip(`link set ${await portOf(member)} ${setting}`);
}
