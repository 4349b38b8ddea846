import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { declareTable, loadScript } from './nft';

/** Longer than a member needs to catch up after an outage of its link. */
const WAIT_MS = 5000;
/** Longer than TCP's longest pause between two retransmissions. */
const REMEMBER_MS = 150_000;

/**
 * A TCP packet may come before the news of its connection. It would then get another backend, which resets it. So it
 * is dropped for a while, and its sender tries again. A connection that no member has is reset after that.
 */
export function loadUnknownConnectionRules(directory: string): Promise<void> {
  const sets: Record<string, string> = {};
  const rules = Object.entries({ ip: 'ipv4_addr', ip6: 'ipv6_addr' }).flatMap(([ip, type]) => {
    const key = `${ip} saddr . tcp sport . ${ip} daddr . tcp dport`;
    for (const [name, ms] of Object.entries({ waiting: WAIT_MS, seen: REMEMBER_MS }))
      sets[`${name}-${ip}`] = `type ${type} . inet_service . ${type} . inet_service; timeout ${ms}ms`;
    return [
      `${key} @waiting-${ip} drop`,
      `${key} @seen-${ip} accept`,
      `add @seen-${ip} { ${key} } add @waiting-${ip} { ${key} }`,
    ];
  });
  const chains = {
    unknown: { rules: [...rules, 'drop'] },
    prerouting: {
      hook: 'prerouting priority -160',
      rules: [`iifname ${GATEWAY_INTERFACE} ct state new tcp flags & syn == 0 goto unknown`],
    },
  };
  return loadScript(directory, 'unknown-connections', declareTable('inet', { timedSets: sets, chains }));
}
