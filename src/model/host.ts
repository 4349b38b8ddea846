import type { Readable, Writable } from 'node:stream';

/** The running process, as `main` hands it to the command line. */
export interface Host {
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The path of the running executable. */
  readonly executable: string;
  /** The name or path that it was started by, which may be a link's. */
  readonly invokedAs: string;
  readonly pid: number;
  readonly stdin: Readable;
  readonly stdout: Writable & { readonly isTTY?: boolean; readonly columns?: number; readonly rows?: number };
  readonly stderr: Writable & { readonly isTTY?: boolean };
  /** Takes over SIGTERM and SIGINT, which from then on abort the signal instead of ending the process. */
  stopSignal(): AbortSignal;
}
