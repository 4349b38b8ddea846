import { resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { DEFAULT_CNI_BIN_DIR, DEFAULT_CNI_CONF_DIR } from '../install/paths';
import { PLACEMENT_CHOICES } from '../install/plan';
import { describeError } from '../model/errors';
import { DEFAULT_STATE_DIR } from '../model/api/names';
import { field, isJsonObject, parseTypedJson, type JsonObject } from '../model/typed-json';
import { parseConfig } from '../cni/config';

/** The keys of Byway's entry that follow from its placement, or from another flag. */
const OWN_KEYS = ['type', 'name', 'cniVersion', 'capabilities', 'attach', 'network', 'stateDir'];

/** Adds the flags of `NodePaths`. */
export function withNodePaths(command: Command): Command {
  return withStateFlags(
    command
      .option('--cni-bin-dir <directory>', "the runtime's directory of plugins", onNode, DEFAULT_CNI_BIN_DIR)
      .option(
        '--cni-conf-dir <directory>',
        "the runtime's directory of configs",
        onNode,
        DEFAULT_CNI_CONF_DIR,
      ),
  );
}

/** Adds those of them that say where the state is. */
export function withStateFlags(command: Command): Command {
  return command
    .option(
      '--state-dir <directory>',
      'the state directory, shared with the plugin',
      onNode,
      DEFAULT_STATE_DIR,
    )
    .option(
      '--host-root <directory>',
      "where the host's root is mounted, in a container",
      (text) => resolve(text),
      '/',
    );
}

/** Adds the flags of `InstallSettings`. */
export function withInstallFlags(command: Command): Command {
  return withNodePaths(command)
    .addOption(
      new Option('--placement <where>', 'where the plugin goes').choices(PLACEMENT_CHOICES).default('auto'),
    )
    .option('--plugin-config <json>', "more keys for Byway's entry in the conflist", pluginConfig);
}

function onNode(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('Give a directory, as the node names it.');
  return resolve(text);
}

/** Checked as the plugin will check it, since a bad entry would stop every pod. */
function pluginConfig(text: string): JsonObject {
  try {
    const config = parseTypedJson(text);
    if (!isJsonObject(config)) throw new Error('Write an object, such as {"namespaceIsolation": false}');
    const own = OWN_KEYS.find((key) => field(config, key) !== undefined);
    if (own !== undefined) throw new Error(`"${own}" is for the installer to set`);
    parseConfig({ ...config, name: 'primary' });
    return config;
  } catch (error) {
    throw new InvalidArgumentError(`${describeError(error)}.`);
  }
}
