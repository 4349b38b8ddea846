import { type DelegateCall, runDelegate } from '../../attach/delegate';
import { networkInput } from '../../attach/delegate-input';
import { loadAttachmentConfig } from '../../attach/load-config';
import { DEFAULT_ATTACHMENT_CONF_DIR } from '../../cni/config';
import { PLUGIN_TYPE } from '../../model/api/names';
import { type NodePaths, onHost } from '../../install/paths';
import { CLEAN_ENVIRONMENT } from '../../linux/search-path';
import { describeError } from '../../model/errors';
import type { PluginChain } from '../../model/npwg/attachment-config';
import { type AttachmentName, splitAttachmentName } from '../../model/npwg/attachment-name';
import { isAtLeast, LATEST_VERSION, VERB_SINCE } from '../../model/npwg/cni-versions';
import { checkIpamOf } from '../../model/npwg/ipam';
import type { Problem } from '../../model/problem';
import { type JsonObject, objectField, objectInJson, stringField, stringsIn } from '../../model/typed-json';
import type { StoredRecord } from '../../state/record-format';
import type { AttachmentSnapshot } from '../../state/snapshot-format';

const TIMEOUT_SECONDS = 10;
const AT_ONCE = 8;

export interface AttachmentFacts {
  readonly name: AttachmentName;
  /** Whether a pod on this node has it. */
  readonly inUse: boolean;
  /** Whether its cniVersion has STATUS, and its plugins answered it with success. */
  readonly available: boolean;
  /** Why no new pod here can join it. */
  readonly problem?: Problem;
}

export interface DelegateFacts {
  /** Why Byway's own plugin doesn't answer VERSION. */
  readonly ownFailure?: string;
  readonly attachments: readonly AttachmentFacts[];
}

const CURES = {
  InvalidAttachment: 'Correct its NetworkAttachmentDefinition',
  DelegateUnusable: 'Install the plugin on this node',
  DelegateTooOld: "Lower the attachment's cniVersion, or upgrade the plugin",
  DelegateUnavailable: 'Mend what the plugin reports',
};

function cannotJoin(attachment: AttachmentName, reason: keyof typeof CURES, detail: string): Problem {
  return { reason, cause: `No new pod here can join ${attachment}: ${detail}`, cure: CURES[reason] };
}

/** Runs plugins only with VERSION and STATUS, the two verbs that change nothing. */
export async function gatherDelegates(
  { hostRoot, cniBinDir }: NodePaths,
  entry: JsonObject | undefined,
  snapshots: ReadonlyMap<AttachmentName, AttachmentSnapshot>,
  records: readonly StoredRecord[],
): Promise<DelegateFacts> {
  const cniPath = [
    ...new Set([cniBinDir, ...records.flatMap(({ delegates }) => delegates?.cniPath.split(':') ?? [])]),
  ].join(':');
  const prober = new PluginProber({
    host: { env: CLEAN_ENVIRONMENT, root: hostRoot },
    cniPath,
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  const confDir = onHost(
    hostRoot,
    typeof entry?.confDir === 'string' ? entry.confDir : DEFAULT_ATTACHMENT_CONF_DIR,
  );
  const used = new Set(records.flatMap(({ links = [] }) => links.map(({ attachment }) => attachment)));
  const examine = async ([name, { config }]: [
    AttachmentName,
    AttachmentSnapshot,
  ]): Promise<AttachmentFacts> => {
    const found = { name, inUse: used.has(name), available: false };
    let chain: PluginChain;
    try {
      chain = loadAttachmentConfig(config, splitAttachmentName(name).name, confDir);
      checkIpamOf(chain);
    } catch (error) {
      return { ...found, problem: cannotJoin(name, 'InvalidAttachment', describeError(error)) };
    }
    const problem = (await prober.checkPlugins(name, chain)) ?? (await prober.checkStatus(name, chain));
    return { ...found, problem, available: !problem && isAtLeast(chain.cniVersion, VERB_SINCE.STATUS) };
  };

  const attachments: AttachmentFacts[] = [];
  for (const waiting = [...snapshots]; waiting.length > 0;) {
    attachments.push(...(await Promise.all(waiting.splice(0, AT_ONCE).map(examine))));
  }
  return {
    attachments,
    ownFailure: await prober.versionsOf(PLUGIN_TYPE).then(() => undefined, describeError),
  };
}

class PluginProber {
  readonly #versions = new Map<string, Promise<readonly string[]>>();

  constructor(private readonly call: DelegateCall) {}

  versionsOf(type: string): Promise<readonly string[]> {
    const versions =
      this.#versions.get(type) ??
      runDelegate({ type, cniVersion: LATEST_VERSION }, { CNI_COMMAND: 'VERSION' }, this.call).then(
        (answer) => stringsIn(objectInJson(answer)?.supportedVersions),
      );
    this.#versions.set(type, versions);
    return versions;
  }

  async checkPlugins(
    name: AttachmentName,
    { plugins, cniVersion }: PluginChain,
  ): Promise<Problem | undefined> {
    const types = plugins.flatMap((plugin) => [
      stringField(plugin, 'type'),
      stringField(objectField(plugin, 'ipam') ?? {}, 'type'),
    ]);
    for (const type of types.flatMap((each) => each || [])) {
      try {
        const versions = await this.versionsOf(type);
        if (versions.length === 0 || versions.includes(cniVersion)) continue;
        return cannotJoin(
          name,
          'DelegateTooOld',
          `its cniVersion is ${cniVersion}, and ${type} speaks only ${versions.join(', ')}`,
        );
      } catch (error) {
        return cannotJoin(name, 'DelegateUnusable', describeError(error));
      }
    }
    return undefined;
  }

  async checkStatus(name: AttachmentName, chain: PluginChain): Promise<Problem | undefined> {
    if (!isAtLeast(chain.cniVersion, VERB_SINCE.STATUS)) return undefined;
    try {
      for (const plugin of chain.plugins)
        await runDelegate(networkInput(chain, plugin, {}), { CNI_COMMAND: 'STATUS' }, this.call);
      return undefined;
    } catch (error) {
      return cannotJoin(name, 'DelegateUnavailable', describeError(error));
    }
  }
}
