import { isJsonObject, objectsIn } from '../model/typed-json';
import { groupPathOf, type Resource } from './resources';

/**
 * Whether the API server's own list of what it serves lacks a resource. A 404 doesn't show that: a proxy gives
 * one for a route that it has lost, in the very words that the API server has for an unknown group.
 * `read` gives the JSON at a path, or `undefined` for any other answer.
 */
export async function isUnserved(
  resource: Resource,
  read: (path: string) => Promise<unknown>,
): Promise<boolean> {
  const group = await read(groupPathOf(resource));
  if (isJsonObject(group) && group.kind === 'APIResourceList' && group.groupVersion === resource.apiVersion)
    return !objectsIn(group.resources).some(({ name }) => name === resource.plural);
  if (resource.apiVersion === 'v1') return false;

  const all = await read('/apis');
  if (!isJsonObject(all) || all.kind !== 'APIGroupList') return false;
  const served = objectsIn(all.groups).flatMap(({ versions }) => objectsIn(versions));
  return served.length > 0 && !served.some(({ groupVersion }) => groupVersion === resource.apiVersion);
}
