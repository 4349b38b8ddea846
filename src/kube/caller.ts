import type { IncomingMessage } from 'node:http';
import { version } from '../../package.json';
import { ApiError } from './api-error';
import type { Connection } from './connection';
import { keyOf } from './objects';
import { pathOf, type Resource, type Target } from './resources';
import { readStatus, readText } from './response';

const REQUEST_SILENCE_MS = 30_000;

export interface Call {
  readonly verb: string;
  readonly method: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: object;
  readonly contentType?: string;
  readonly as?: 'PartialObjectMetadata' | 'PartialObjectMetadataList';
  readonly silenceMs?: number;
  readonly signal?: AbortSignal;
}

/** Puts a call into HTTP, and names the call in whatever goes wrong. */
export class Caller {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async json<T>(resource: Resource, target: Target, call: Call): Promise<T> {
    const response = await this.send(resource, target, call);
    try {
      return JSON.parse(await readText(response)) as T;
    } catch (cause) {
      const action = describeCall(resource, target, call);
      throw new Error(`cannot ${action}: ${this.#connection.server} gave an unreadable answer`, { cause });
    }
  }

  async send(resource: Resource, target: Target, call: Call): Promise<IncomingMessage> {
    const given = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]));
    const body = call.body && JSON.stringify(call.body);
    const response = await this.#connection
      .send({
        method: call.method,
        path: pathOf(resource, target) + (query.size > 0 ? `?${query.toString()}` : ''),
        headers: {
          'User-Agent': `byway/${version}`,
          Accept: call.as
            ? `application/json;as=${call.as};g=meta.k8s.io;v=v1,application/json`
            : 'application/json',
          ...(body && {
            'Content-Type': call.contentType ?? 'application/json',
            'Content-Length': String(Buffer.byteLength(body)),
          }),
        },
        body,
        silenceMs: call.silenceMs ?? REQUEST_SILENCE_MS,
        signal: call.signal,
      })
      .catch((cause: unknown) => {
        throw new Error(`cannot ${describeCall(resource, target, call)}`, { cause });
      });
    if ((response.statusCode ?? 0) < 300) return response;
    throw new ApiError(describeCall(resource, target, call), await readStatus(response));
  }
}

function describeCall({ kind, plural }: Resource, { namespace, name }: Target, { verb }: Call): string {
  if (name !== undefined) return `${verb} ${kind} ${keyOf({ namespace, name })}`;
  return `${verb} ${plural}${namespace === undefined ? '' : ` in ${namespace}`}`;
}
