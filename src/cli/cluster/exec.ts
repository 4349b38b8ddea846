/** What `kubectl exec` does, for a command that reads no input. */
import { WebSocket } from 'ws';
import { ApiError } from '../../kube/api-error';
import type { Connection } from '../../kube/connection';
import { keyOf, type ObjectName } from '../../kube/objects';
import { pathOf, Resources } from '../../kube/resources';
import { readStatus } from '../../kube/response';
import { objectInJson } from '../../model/typed-json';

/** Each message's first byte names its stream. */
const PROTOCOL = 'v4.channel.k8s.io';
const Stream = { Stdout: 1, Stderr: 2, Status: 3 } as const;
const MAX_OUTPUT_MIB = 64;

export interface ExecTarget extends Required<ObjectName> {
  readonly container: string;
}

export interface ExecOutput {
  readonly stdout: string;
  readonly stderr: string;
  /** Why the command failed or didn't start. */
  readonly failure?: string;
}

export async function execInPod(
  connection: Connection,
  target: ExecTarget,
  command: readonly string[],
  timeoutMs: number,
): Promise<ExecOutput> {
  const query = new URLSearchParams({ container: target.container, stdout: 'true', stderr: 'true' });
  for (const word of command) query.append('command', word);
  const url = `${connection.server}${pathOf(Resources.pods, target)}/exec?${query.toString()}`;
  const socket = new WebSocket(url, PROTOCOL, await connection.requestOptions());
  const action = `run a command in pod ${keyOf(target)}`;
  const messages: Buffer[] = [];
  const textOf = (stream: number): string =>
    Buffer.concat(messages.filter(([first]) => first === stream).map((each) => each.subarray(1))).toString();

  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      const fail = (cause: unknown): void => reject(new Error(`cannot ${action}`, { cause }));
      let bytes = 0;
      timer = setTimeout(() => fail(`it didn't end within ${timeoutMs / 1000} s`), timeoutMs);
      socket.on('close', resolve).on('error', fail);
      socket.on('unexpected-response', (_request, response) => {
        readStatus(response).then((status) => reject(new ApiError(action, status)), fail);
      });
      socket.on('message', (message: Buffer) => {
        messages.push(message);
        if ((bytes += message.length) > MAX_OUTPUT_MIB * 2 ** 20) fail(`it wrote over ${MAX_OUTPUT_MIB} MiB`);
      });
    });
  } finally {
    clearTimeout(timer);
    socket.terminate();
  }
  const { status, message } = objectInJson(textOf(Stream.Status)) ?? {};
  const failure = typeof message === 'string' ? message : 'the connection ended before it did';
  return {
    stdout: textOf(Stream.Stdout),
    stderr: textOf(Stream.Stderr),
    failure: status === 'Success' ? undefined : failure,
  };
}
