export interface ListenAddress {
  /** Absent: every address. */
  readonly host?: string;
  readonly port: number;
}

/** Reads `port`, `:port`, `host:port` or `[IPv6]:port`. */
export function parseListenAddress(text: string): ListenAddress | undefined {
  const match = /^(?:(?:\[([^\]]+)\]|([^:]+))?:)?(\d{1,5})$/.exec(text.trim());
  const port = Number(match?.[3]);
  return match && port <= 0xffff ? { host: match[1] ?? match[2], port } : undefined;
}
