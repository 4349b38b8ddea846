import { CniCode, CniError, step } from '../attach/cni-error';
import { type JsonObject, objectsField, stringField } from '../model/typed-json';
import { forwardGc } from '../sandbox/forward-gc';
import { collectGarbage } from '../sandbox/garbage-collection';
import { describeFinding } from '../sandbox/garbage-finding';
import { readAllRecords } from '../state/records';
import type { PluginCall } from './call';
import { required } from './environment';

export async function gc(call: PluginCall): Promise<void> {
  const { layout, host, config } = call;
  // The list is at least as old as this process, so it can't have a pod that was added since.
  const listedAt = performance.timeOrigin;
  const cniPath = required(call.env, 'CNI_PATH');
  const containerIds = step(CniCode.InvalidConfig, 'read the valid attachments', () =>
    validContainers(call.raw),
  );
  // Read first: a network whose last pod is about to be collected may hold garbage too.
  const known = readAllRecords(layout).records;
  const valid = containerIds && { configName: config.name, containerIds, listedAt };
  const findings = await collectGarbage(layout, { host, valid });
  const problems = findings.filter(({ outcome }) => outcome === 'failed').map(describeFinding);
  for (const finding of findings) {
    if (finding.outcome === 'set-aside' || finding.outcome === 'newer') call.warn(describeFinding(finding));
  }
  if (config.attach) {
    const own = known.filter(({ configName }) => configName === config.name);
    problems.push(...(await forwardGc(call, own, cniPath, config.delegateTimeoutSeconds)));
  }
  if (problems.length > 0) throw new CniError(CniCode.GarbageRemains, problems.join('; '));
}

/** Nothing if the runtime sent no list. Go writes an empty one as `null`. */
function validContainers(raw: JsonObject): Set<string> | undefined {
  const keys = ['cni.dev/valid-attachments', 'cni.dev/attachments'].filter((key) => Object.hasOwn(raw, key));
  if (keys.length === 0) return undefined;
  const attachments = keys.flatMap((key) => objectsField(raw, key) ?? []);
  return new Set(
    attachments.map((attachment) => {
      const containerId = stringField(attachment, 'containerID');
      if (containerId) return containerId;
      throw new Error('one has no "containerID"');
    }),
  );
}
