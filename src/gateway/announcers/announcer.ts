import type { Netns } from '../../linux/netns';
import type { MemberConfig, MemberState } from '../../model/gateway-protocol';
import type { Logger } from '../../telemetry/log';

/** One way to draw the shared addresses' traffic to this gateway. */
export interface Announcer {
  /** Its condition in `/readyz`. */
  readonly name: string;
  /** Takes the next step towards the config. Gives its part of the gateway's state. */
  sync(config: MemberConfig): Promise<MemberState>;
  /** Whether it draws that traffic, or would as soon as another member stopped. */
  isReady(state: MemberState): boolean;
  /** Leaves the traffic to the other members. */
  stop(): Promise<void>;
}

export interface AnnouncerContext {
  readonly netns: Netns;
  readonly directory: string;
  readonly log: Logger;
  /** Whether the other members' connections, as of this moment, are here. Traffic that came sooner would be lost. */
  readonly isCaughtUp: (sinceMs: number) => boolean;
}

/** A gateway that can't catch up starts after this long all the same, as the others may be no better off. */
export const MAX_CATCH_UP_MS = 30_000;
/** The least time between two starts of a program. */
export const RESTART_MS = 1000;
