export type Protocol = 'TCP' | 'UDP' | 'SCTP';
export const PROTOCOL_NUMBER = { TCP: 6, UDP: 17, SCTP: 132 } as const;

export function isProtocol(value: unknown): value is Protocol {
  return typeof value === 'string' && Object.hasOwn(PROTOCOL_NUMBER, value);
}

/** A port that a container or a Service has given a name. */
export interface NamedPort {
  readonly name: string;
  readonly protocol: Protocol;
  readonly port: number;
}
