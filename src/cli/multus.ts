/** What `status` and `doctor` both say of a node that runs Multus. */
import { callsByway } from '../install/cni-file';
import { Annotation, PLUGIN_TYPE } from '../model/api/names';
import { objectInJson } from '../model/typed-json';
import { warning } from './check';
import type { Problem } from '../model/problem';

/** Room for a few plugin calls at once, and for the rules that they load. */
export const MULTUS_MEMORY_MIB = 512;

/** For attachments on nodes where the agent adopts pods, which it can do only once they run. */
export function firstPacketProblems(attachments: ReadonlyMap<string, string>, where: string): Problem[] {
  return [...attachments].flatMap(([name, config]) => {
    if (callsByway(config)) return [];
    const list = objectInJson(config);
    const entry = JSON.stringify({ type: PLUGIN_TYPE, network: name });
    const place = config.trim() === '' ? 'its config file on each node' : 'its spec.config';
    return warning(
      'NoFirstPacketCover',
      `${where}, a pod on ${name} gets its rules only a moment after it starts. Until then it reaches no Service, and neither policies nor ${Annotation.Visibility} protect it`,
      list?.plugins === undefined && list !== undefined
        ? `Make ${place} a list, with the present plugin first in "plugins", and append ${entry}`
        : `Append ${entry} to "plugins" in ${place}`,
    );
  });
}

export function memoryProblem(limit: string, cure: string): Problem {
  return warning(
    'MultusMemoryLimit',
    `Thick Multus runs plugins within its own memory limit, ${limit}; Byway's plugin and the rules that it loads count against that, and can get Multus killed`,
    cure,
  );
}
