import type { IncomingMessage } from 'node:http';
import { version } from '../../package.json';
import { isJsonObject, type JsonObject, objectInJson } from '../model/typed-json';
import { ApiError, NO_SUCH_RESOURCE, type ApiStatus, UNCONFIRMED_404 } from './api-error';
import type { Connection } from './connection';
import { isUnserved } from './discovery';
import { keyOf } from './objects';
import { pathOf, type Resource, type ResourcePath } from './resources';
import { readStatus, readText } from './response';

const REQUEST_IDLE_TIMEOUT_MS = 30_000;
const USER_AGENT = { 'User-Agent': `byway/${version}` };

export interface ApiRequest {
  readonly verb: string;
  readonly method: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: object;
  readonly contentType?: string;
  readonly as?: 'PartialObjectMetadata' | 'PartialObjectMetadataList';
  readonly idleTimeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Sends API requests over HTTP. Each error names the verb and the object. */
export class RestClient {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async json<T>(resource: Resource, target: ResourcePath, request: ApiRequest): Promise<T> {
    const response = await this.send(resource, target, request);
    try {
      const answer: unknown = JSON.parse(await readText(response));
      if (isJsonObject(answer) && isResponseTo(request, answer)) return answer as T;
      throw new Error('it is not what was asked for');
    } catch (cause) {
      const action = describeRequest(resource, target, request);
      throw new Error(`cannot ${action}: ${this.#connection.server} gave an unreadable answer`, { cause });
    }
  }

  async send(resource: Resource, target: ResourcePath, request: ApiRequest): Promise<IncomingMessage> {
    const given = Object.entries(request.query ?? {}).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]));
    const body = request.body && JSON.stringify(request.body);
    const response = await this.#connection
      .send({
        method: request.method,
        path: pathOf(resource, target) + (query.size > 0 ? `?${query.toString()}` : ''),
        headers: {
          ...USER_AGENT,
          Accept: request.as
            ? `application/json;as=${request.as};g=meta.k8s.io;v=v1,application/json`
            : 'application/json',
          ...(body && {
            'Content-Type': request.contentType ?? 'application/json',
            'Content-Length': String(Buffer.byteLength(body)),
          }),
        },
        body,
        idleTimeoutMs: request.idleTimeoutMs ?? REQUEST_IDLE_TIMEOUT_MS,
        signal: request.signal,
      })
      .catch((cause: unknown) => {
        throw new Error(`cannot ${describeRequest(resource, target, request)}`, { cause });
      });
    if ((response.statusCode ?? 0) < 300) return response;
    const status = await readStatus(response);
    const reason =
      status.code === 404 ? await this.#reasonFor404(resource, target, request, status) : status.reason;
    throw new ApiError(describeRequest(resource, target, request), { ...status, reason });
  }

  async #reasonFor404(
    resource: Resource,
    target: ResourcePath,
    request: ApiRequest,
    { details }: ApiStatus,
  ): Promise<string> {
    const names = (plural: string, name: string | undefined): boolean =>
      name !== undefined && details?.kind === plural && details.name === name;
    if (
      names(resource.plural, target.name) ||
      (request.method !== 'GET' && names('namespaces', target.namespace))
    )
      return 'NotFound';
    const unserved = await isUnserved(resource, (path) => this.#discover(path, request.signal)).catch(
      () => false,
    );
    return unserved ? NO_SUCH_RESOURCE : UNCONFIRMED_404;
  }

  async #discover(path: string, signal: AbortSignal | undefined): Promise<JsonObject | undefined> {
    const headers = { ...USER_AGENT, Accept: 'application/json' };
    const idleTimeoutMs = REQUEST_IDLE_TIMEOUT_MS;
    const response = await this.#connection.send({ method: 'GET', path, headers, idleTimeoutMs, signal });
    const text = await readText(response);
    return response.statusCode === 200 ? objectInJson(text) : undefined;
  }
}

/** A proxy may answer 200 with JSON of its own, which must not pass for an empty list or a finished write. */
function isResponseTo({ verb }: ApiRequest, { kind, status, metadata, items }: JsonObject): boolean {
  if (verb === 'delete' && kind === 'Status') return status === 'Success';
  if (!isJsonObject(metadata) || typeof metadata.resourceVersion !== 'string') return false;
  if (verb !== 'list') return typeof metadata.name === 'string';
  return metadata.resourceVersion !== '' && (items === null || Array.isArray(items));
}

function describeRequest(
  { kind, plural }: Resource,
  { namespace, name }: ResourcePath,
  { verb }: ApiRequest,
): string {
  if (name !== undefined) return `${verb} ${kind} ${keyOf({ namespace, name })}`;
  return `${verb} ${plural}${namespace === undefined ? '' : ` in ${namespace}`}`;
}
