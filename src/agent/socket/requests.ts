/** Reads what the plugin sends. */
import { isContainerId } from '../../model/container-id';
import { isAddress } from '../../model/net/address';
import { quote } from '../../model/problem';
import { isJsonObject, isString, objectInJson } from '../../model/typed-json';
import { isPodReference } from '../../state/record-format';
import { isIfname, listOf, oneOf, optional, shape } from '../../state/shapes';
import type {
  AgentRequest,
  AllocateRequest,
  NotifyRequest,
  PrepareRequest,
  ProgramRequest,
  ReleaseRequest,
} from './protocol';

const isBoolean = oneOf(true, false);
const areStrings = listOf(isString);
/** It goes into the name of an address record's file. */
const isKeyPart = (value: unknown): boolean => isString(value) && /^[^/\0]+$/.test(value);

const SHAPES = [
  shape<PrepareRequest>({
    op: oneOf('prepare'),
    pod: optional(isPodReference),
    attachments: optional(areStrings),
    attaches: optional(isBoolean),
    globalNamespaces: optional(areStrings),
  }),
  shape<ProgramRequest>({
    op: oneOf('program'),
    containerId: isContainerId,
    // An older plugin sends none.
    durationMs: optional(Number.isFinite),
    status: optional(shape({ pod: isPodReference, addresses: areStrings })),
  }),
  shape<NotifyRequest>({
    op: oneOf('notify'),
    containerId: isContainerId,
    call: optional(shape({ verb: oneOf('ADD', 'DEL'), failed: isBoolean, durationMs: Number.isFinite })),
  }),
  shape<AllocateRequest>({
    op: oneOf('allocate'),
    pod: optional((pod) => isPodReference(pod) && isKeyPart(pod.namespace)),
    uid: isContainerId,
    ifname: isIfname,
    ipam: isJsonObject,
    requested: listOf((address) => address === null || isAddress(address)),
  }),
  shape<ReleaseRequest>({ op: oneOf('release'), key: isKeyPart }),
];

export function parseRequest(line: string): AgentRequest {
  const request = objectInJson(line);
  if (isRequest(request)) return request;
  throw new Error(`read the request ${quote(line)}: a field is missing or wrong`);
}

function isRequest(value: unknown): value is AgentRequest {
  return SHAPES.some((hasShape) => hasShape(value));
}
