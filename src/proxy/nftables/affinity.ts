/** `sessionAffinity: ClientIP`: one timed map in each table, from a client and a port to a backend. */
import type { Family } from '../../model/net/address';
import { isOn, PRIORITY } from './matches';
import {
  ct,
  ctOriginal,
  destinationPort,
  differs,
  equals,
  ip,
  masked,
  remember,
  verdictFrom,
} from './netlink/expressions';
import { dnatFrom } from './netlink/nat';
import { Field, hostWord, type NamedSet, type NftChain, type NftRule } from './netlink/objects';
import { originalPortOperands, type PlanKey, portFields, portOperands, setName } from './set-keys';

/** It holds the only state in the table. Past 65,535 entries, the kernel's limit, new clients get no affinity. */
export const AFFINITY_MAP = 'affinity';

const IPS_CONFIRMED = 0x8;
const LOOPBACK = { IPv4: '7f000001', IPv6: '1'.padStart(32, '0') } as const;

export function affinityMap(family: Family): NamedSet {
  const address = Field[family];
  return {
    name: AFFINITY_MAP,
    key: [address, ...portFields(family)],
    value: [address, Field.port],
    kind: 'timed',
  };
}

/** Sends a client that is in the map to its backend. */
export function recallRule(family: Family): NftRule {
  return { expressions: [dnatFrom(family, [ip(family, 'saddr'), ...portOperands(family)], AFFINITY_MAP)] };
}

/** Sees the first packet of each connection once it is translated, and so knows which backend was picked. */
export function rememberChain(planKey: PlanKey): NftChain {
  const { family, slot } = planKey;
  const expressions = [
    equals(masked(ct('status'), hostWord(IPS_CONFIRMED)), hostWord(0)),
    isOn(planKey),
    // A sidecar's REDIRECT leads there.
    differs(ip(family, 'daddr'), LOOPBACK[family]),
    verdictFrom(originalPortOperands(family), setName('timeouts', planKey)),
  ];
  return {
    name: `remember-${slot}`,
    base: { type: 'filter', hook: 'postrouting', priority: PRIORITY.afterFilter },
    rules: [{ expressions }],
  };
}

export function timeoutName({ slot }: PlanKey, seconds: number): string {
  return `remember-${slot}-${seconds}s`;
}

/** A timeout is a constant of its rule, so each that is in use has a chain. */
export function timeoutChain(planKey: PlanKey, seconds: number): NftChain {
  const { family } = planKey;
  const key = [ctOriginal(family, 'saddr'), ...originalPortOperands(family)];
  const backend = [ip(family, 'daddr'), destinationPort];
  return {
    name: timeoutName(planKey, seconds),
    rules: [{ expressions: [remember(key, backend, AFFINITY_MAP, seconds)] }],
  };
}
