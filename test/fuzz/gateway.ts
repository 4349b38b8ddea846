/** What a gateway reads: its settings, BIRD's answers, and the lines of its agent and of other gateways. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import { parseBgpSettings } from '../../src/gateway/announcers/bgp-settings';
import { birdConfig, isValidPassword } from '../../src/gateway/announcers/bird-config';
import { parseSessions } from '../../src/gateway/announcers/bird-output';
import { keepalivedConfig } from '../../src/gateway/announcers/keepalived-config';
import { replicationMessage } from '../../src/gateway/replication/messages';
import { parseLine, parseMemberConfig, parseMemberState } from '../../src/model/gateway-protocol';
import type { Address } from '../../src/model/net/address';
import { ofSchema, ofText, unlessRefused } from './target';
import { ADDRESS, assertInteger } from './values';

const [V4, OTHER_V4, V6] = ['c0000201', 'c0000202', `fd${'0'.repeat(29)}5`] as Address[];
const PUBLIC_KEY = 'A'.repeat(43);

export const BGP = {
  myASN: 64500,
  peers: [
    { peerAddress: '192.0.2.1', peerASN: 64501, passwordSecret: { name: 'a.b' } },
    { peerAddress: 'fd00::1', peerASN: 4200000000 },
    { peerAddress: 'fd00:0::2', peerASN: 64500 },
  ],
  communities: ['64500:100', 'large:64500:1:2'],
  bfd: { intervalMs: 100, detectMultiplier: 3 },
};

function configWith(json: string, password: string): string | undefined {
  const settings = unlessRefused(() => parseBgpSettings(json), Error);
  if (!settings) return undefined;
  const peers = settings.peers.map(({ peerAddress: address, peerASN, passwordSecret }) => {
    assert.match(passwordSecret?.name ?? 'a', /^[^./][^/]*$/, 'it leaves the directory of passwords');
    return { address, peerASN, password };
  });
  return birdConfig(settings, { peers, sources: [OTHER_V4, V6], announced: [V4, V6] });
}

/** BIRD's strings end at the next quote, and at no line break. */
const withoutStrings = (config: string): string => config.replace(/"[^"\n]*"/g, '""');

const PROTOCOLS = `2002-Name       Proto      Table      State  Since         Info
1002-peer_${V4} BGP        ---        up     10:00:00.000  Established
1006-  BGP state:          Established
     Neighbor address: 192.0.2.1
   Channel ipv4
     State:          UP
   Channel ipv6
     State:          DOWN
1002-peer_${OTHER_V4} BGP        ---        start  10:00:00.000  Active        Received: Bad peer AS
1006-  BGP state:          Active
     Last error:       Received: Bad peer AS
0000 `;
const BFD = `1020-bfd1:
 IP address                Interface  State      Since         Interval  Timeout
 192.0.2.1                 net1       Up         10:00:00.000    0.100    0.300
0000 `;

const MEMBER = {
  ...{ routerID: 255, own: V4, peers: [OTHER_V4], addresses: [V4, V6], sources: [V4], index: 1 },
  replicas: [{ address: OTHER_V4, sources: [OTHER_V4], publicKey: PUBLIC_KEY }],
  nextHops: [[V4, V6], [OTHER_V4]],
  limits: [{ handle: 1, bytesPerSecond: 1000 }],
};
const SESSION = { peerAddress: 'fd00::1', state: 'Established', families: ['IPv6'], bfd: true };

export const ENTRY = {
  ...{ protocol: 6, original: [V4, 1024, OTHER_V4, 80], reply: [V4, 8080, OTHER_V4, 1024] },
  ...{ status: 6, mark: 1, seconds: 60, state: 3 },
};
const MESSAGES = [
  { table: [ENTRY], synced: true, expired: [ENTRY] },
  { changed: [{ ...ENTRY, protocol: 132, original: [V6, 1, V6, 2], reply: [V6, 2, V6, 1], tags: [1, 2] }] },
  { affinity: [{ family: 'IPv4', key: V4 + OTHER_V4, backend: `${V4}0050`, ms: 1000 }] },
  { heartbeat: { sentAtMs: 1.5, received: { [PUBLIC_KEY]: 1 }, isReady: true, demands: [[1, 1000]] } },
];

export const GATEWAY_TARGETS = {
  'bird-config': ofSchema(
    z.object({ bgp: z.unknown(), password: z.string() }),
    [{ bgp: BGP, password: "a #b'; }\\" }],
    ({ bgp, password }) => {
      const json = typeof bgp === 'string' ? bgp : JSON.stringify(bgp);
      const plain = configWith(json, 'x');
      if (plain === undefined) return;
      const code = withoutStrings(plain);
      assert.match(code, /^[\w\n {}();:.,/"]*$/);
      assert.doesNotMatch(code, /undefined|NaN|Infinity/);
      for (const [number] of code.matchAll(/(?<=[ (,])\d+(?=[ ,;)])/g))
        assertInteger(+number, 0, 2 ** 32 - 1);
      const names = [...code.matchAll(/^protocol bgp (\S+)/gm)].map(([, name]) => name);
      assert.equal(new Set(names).size, names.length, 'BIRD refuses two protocols of one name');
      if (!isValidPassword(password)) return;
      assertInteger(Buffer.byteLength(password), 1, 80);
      assert.equal(withoutStrings(configWith(json, password)!), code, 'the password is more than text');
    },
  ),

  // The two answers, with an empty line between them.
  'bird-output': ofText([`${PROTOCOLS}\n\n${BFD}`], (text) => {
    const [protocols, bfd = ''] = text.split('\n\n');
    const session = parseSessions(protocols, bfd)(V4);
    const { isEstablished, families, lastError } = session;
    assert(isEstablished || (families.length === 0 && !session.bfd));
    assert(!isEstablished || (protocols.includes(`peer_${V4} `) && protocols.includes('Established')));
    assert(!session.bfd || /(^|\s)192\.0\.2\.1 .* Up(\s|$)/s.test(bfd));
    assert.doesNotMatch(lastError, /[\r\n]/);
    const withAnother = `${protocols}\n${PROTOCOLS.replaceAll(V4, V6).replace(/^.*\n/, '')}`;
    assert.deepEqual(parseSessions(withAnother, bfd)(V4), session, "it took another peer's state");
  }),

  'gateway-lines': ofText(
    [MEMBER, { orders: MEMBER, held: [V4], publicKey: PUBLIC_KEY, sessions: [SESSION] }].map((each) =>
      JSON.stringify(each),
    ),
    (line) => {
      const state = parseMemberState(line);
      if (state) assert.deepEqual(parseMemberState(JSON.stringify(state)), state);
      const config = parseMemberConfig(line) ?? state?.orders;
      if (!config) return;
      const text = keepalivedConfig(config, { hasFence: true });
      assert.match(text, /^[-\w\n {}:./]*$/);
      const numbersOf = (key: string) =>
        [...text.matchAll(new RegExp(`^ *${key} (.*)`, 'gm'))].map(([, value]) => Number(value));
      // 255 is for an address's owner, and 0 for one who resigns.
      for (const priority of numbersOf('priority')) assertInteger(priority, 1, 254);
      const routerIDs = numbersOf('virtual_router_id');
      for (const routerID of routerIDs) assertInteger(routerID, 1, 255);
      assert.equal(new Set(routerIDs).size, routerIDs.length, 'two instances have one router ID');
    },
  ),

  replication: ofText(
    MESSAGES.map((message) => JSON.stringify(message)),
    (line) => {
      const message = parseLine(replicationMessage, line);
      if (!message) return;
      const { table = [], changed = [], expired = [], affinity = [], heartbeat } = message;
      for (const { original, reply } of [...table, ...changed, ...expired]) {
        for (const address of [original[0], original[2], reply[0], reply[2]]) {
          assert.match(address, ADDRESS);
          assert.equal(address.length, original[0].length, 'a connection of two families');
        }
        for (const port of [original[1], original[3], reply[1], reply[3]]) assertInteger(port, 0, 65_535);
      }
      for (const { family, backend } of affinity)
        assert.equal(backend.length, family === 'IPv4' ? 12 : 36, 'not an address and a port');
      const times = heartbeat ? [heartbeat.sentAtMs, ...Object.values(heartbeat.received)] : [];
      assert(times.every(Number.isFinite));
    },
  ),
};
