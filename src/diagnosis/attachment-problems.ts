/** What can be wrong with a NetworkAttachmentDefinition. The words suit the attachment's Event and its Services'. */
import { parseAllowedNamespaces } from '../model/npwg/attachment-access';
import { chainOf, parseConfig } from '../model/npwg/attachment-config';
import { type AttachmentName, splitAttachmentName } from '../model/npwg/attachment-name';
import { describeError } from '../model/errors';
import { type Problem, quote } from '../model/problem';
import { Annotation } from '../model/api/names';
import { checkIpamOf } from '../model/npwg/ipam';
import { isIpvlanL3s } from '../model/npwg/parent-links';
import { unknownKeysIn } from '../model/npwg/plugin-entry';
import { field, objectsIn } from '../model/typed-json';

/** An empty config stands for a file on each node, which can't be judged from here. */
export function invalidConfig(attachment: AttachmentName, config = ''): Problem | undefined {
  try {
    if (config.trim() !== '') checkIpamOf(chainOf(parseConfig(config), splitAttachmentName(attachment).name));
    return undefined;
  } catch (error) {
    const problem = error instanceof SyntaxError ? 'is not valid JSON' : 'is invalid';
    return {
      reason: 'InvalidNetworkConfig',
      cause: `No new pod can start on ${attachment}, as its spec.config ${problem}: ${describeError(error)}`,
      cure: "Correct the NetworkAttachmentDefinition's spec.config",
    };
  }
}

export const INVALID_JSON = 'InvalidJSON';

/** For a config that `invalidConfig` passes, which takes more than JSON allows. */
export function invalidJson(attachment: AttachmentName, config = ''): Problem | undefined {
  try {
    if (config.trim() !== '') JSON.parse(config);
    return undefined;
  } catch {
    return {
      reason: INVALID_JSON,
      cause: `The spec.config of ${attachment} is not valid JSON. Byway reads it, but Multus doesn't, so no new pod can start on it where Multus attaches`,
      cure: 'Remove the trailing comma, or the byte order mark or other invisible character around the config',
    };
  }
}

/** For its Services alone: the attachment itself is sound. */
export function unsupportedMode(attachment: AttachmentName, config = ''): Problem | undefined {
  if (!isIpvlanL3s(config)) return undefined;
  return {
    reason: 'UnsupportedLinkMode',
    cause: `Pods on ${attachment} can't reach ClusterIPs, as in ipvlan's mode l3s the replies bypass a pod's own rules`,
    cure: 'Set "mode" to "l3" or "l2", and recreate the pods',
  };
}

/**
 * `parents` is the config's `parentLinksOf`, and `reports` has the list of missing links from each node that has
 * checked. A link that only some nodes have is no problem.
 */
export function missingParents(
  attachment: AttachmentName,
  parents: readonly string[],
  reports: readonly (readonly string[])[],
): Problem[] {
  return [...new Set(parents)]
    .filter((parent) => reports.length > 0 && reports.every((missing) => missing.includes(parent)))
    .map((parent) => ({
      reason: 'ParentLinkNotFound',
      cause: `No new pod can start on ${attachment}, as no node has the link ${quote(parent)} that its config names as "master"`,
      cure: 'Correct "master" to a name that "ip link" shows on the nodes, or create that link there',
    }));
}

/** For Byway's own entry in the config, which nodes with Multus run. */
export function unknownEntryKeys(config = ''): Problem[] {
  try {
    const entries = objectsIn(field(parseConfig(config), 'plugins')).filter(
      (each) => field(each, 'type') === 'byway',
    );
    return entries.slice(0, 1).flatMap((entry) => unknownKeysIn(entry, 'spec.config'));
  } catch {
    // `invalidConfig` reports it.
    return [];
  }
}

/** For the value of `byway.dev/allowed-namespaces`. */
export function invalidAllowedNamespaces(text = ''): Problem | undefined {
  const valid = new Set(parseAllowedNamespaces(text));
  const invalid = text.split(/[\s,]+/).find((entry) => entry !== '' && !valid.has(entry));
  if (invalid === undefined) return undefined;
  return {
    reason: 'InvalidAllowedNamespaces',
    cause: `The annotation ${Annotation.AllowedNamespaces} lists ${quote(invalid)}, which can't be a namespace's name and admits nobody`,
    cure: 'Write whole names, as in team-a,team-b, or * for all',
  };
}
