import type { JsonObject } from '../model/typed-json';
import type { NodeAccess } from '../sandbox/container-lock';
import type { PluginConfig } from './config';
import type { Environment } from './environment';

/** One call of the plugin whose config has been read. */
export interface Call extends NodeAccess {
  readonly env: Environment;
  readonly cniVersion: string;
  readonly config: PluginConfig;
  /** The config as it came, for the keys of a single verb. */
  readonly raw: JsonObject;
}
