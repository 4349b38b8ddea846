/** Reads what the plugin sends. */
import { isContainerId } from '../../model/container-id';
import type { AgentRequest } from './protocol';

export function parseRequest(line: string): AgentRequest {
  const request = JSON.parse(line) as AgentRequest;
  if (request.op === 'prepare' || request.op === 'allocate' || request.op === 'release') return request;
  if (!isContainerId(request.containerId)) throw new Error('a request without a container ID');
  return request;
}
