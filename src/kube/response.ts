import type { IncomingMessage } from 'node:http';
import type { ApiStatus } from './api-error';

export async function readText(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks).toString();
}

/** Calls `onLine` as each line arrives, until the server ends the response. */
export async function readLines(response: IncomingMessage, onLine: (line: string) => void): Promise<void> {
  let partial = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (chunk as string).split('\n');
    lines[0] = partial + (lines[0] ?? '');
    partial = lines.pop() ?? '';
    for (const line of lines) if (line !== '') onLine(line);
  }
  if (partial !== '') throw new Error('the answer ends in mid-line');
}

/** Reads a failure, which a proxy in front of the API server may have put in any form. */
export async function readStatus(response: IncomingMessage): Promise<ApiStatus> {
  const code = response.statusCode;
  const status = parseStatus(await readText(response));
  const retryAfterSeconds = Number(response.headers['retry-after']) || status.details?.retryAfterSeconds;
  const { reason, message } = status;
  return { code, reason, message, details: { ...status.details, retryAfterSeconds } };
}

function parseStatus(text: string): ApiStatus {
  try {
    return (JSON.parse(text) as ApiStatus | null) ?? {};
  } catch {
    return {};
  }
}
