import { relayedState } from '../gateway-protocol';
import { isJsonObject, objectsInJson, stringsIn } from '../typed-json';
import type { BgpSession } from './bgp';

/** Services' UIDs, by an address that is spelled as in its share. */
export type ServicesByAddress = Readonly<Record<string, readonly string[]>>;

/** What an agent says of one gateway pod on its node. Its Lease's `byway.dev/gateways` is a JSON list of these. */
export interface GatewayReport {
  /** The pod's. */
  readonly uid: string;
  /** It has won the election, and has the balancer's addresses. */
  readonly holder: boolean;
  /** The UIDs of the other members that its keepalived has been told of. */
  readonly peers: readonly string[];
  /** Each address that it answers for, or as a standby would, with the Services whose ports and backends are programmed. */
  readonly answers: ServicesByAddress;
  /** Those of them for which it refuses every connection, as they have no backend. */
  readonly withoutBackends?: ServicesByAddress;
  readonly publicKey?: string;
  /** The UIDs of the members whose state doesn't reach it. */
  readonly unsynced?: readonly string[];
  readonly sessions?: readonly BgpSession[];
  /** Routers send it the traffic for those addresses. */
  readonly announcing?: true;
}

/** Leaves out whatever makes no sense, as an agent of another version may have written it. */
export function parseGatewayReports(text: string | undefined): GatewayReport[] {
  return objectsInJson(text).flatMap(({ uid, holder, peers, answers, unsynced, announcing, ...rest }) => {
    if (typeof uid !== 'string') return [];
    const { publicKey, sessions } = relayedState.parse(rest);
    return {
      uid,
      holder: holder === true,
      peers: stringsIn(peers),
      answers: servicesIn(answers),
      withoutBackends: rest.withoutBackends === undefined ? undefined : servicesIn(rest.withoutBackends),
      publicKey,
      sessions,
      unsynced: unsynced === undefined ? undefined : stringsIn(unsynced),
      announcing: announcing === true || undefined,
    };
  });
}

function servicesIn(value: unknown): ServicesByAddress {
  const entries = Object.entries(isJsonObject(value) ? value : {});
  return Object.fromEntries(entries.map(([address, services]) => [address, stringsIn(services)]));
}

export function listsService(services: ServicesByAddress | undefined, address: string, uid: string): boolean {
  return (
    services !== undefined && Object.hasOwn(services, address) && (services[address]?.includes(uid) ?? false)
  );
}
