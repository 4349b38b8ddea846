import type { AgentClient } from '../agent/socket/client';
import type { CniArgs } from '../attach/cni-args';
import type { PodReference } from '../model/sandbox-record';
import type { JsonObject } from '../model/typed-json';
import type { NodeAccess } from '../sandbox/container-lock';
import type { PluginConfig } from './config';
import type { ContainerInterface, Environment } from './environment';

/** One call of the plugin whose config has been read. */
export interface PluginCall extends NodeAccess {
  readonly env: Environment;
  readonly cniVersion: string;
  readonly config: PluginConfig;
  /** The config as it came, for the keys of a single verb. */
  readonly raw: JsonObject;
}

/** An ADD for a pod that has, or may have, secondary networks. */
export interface AddCall extends PluginCall, ContainerInterface {
  readonly netnsPath: string;
  readonly args: CniArgs;
  readonly pod: PodReference | undefined;
  /** The primary network's result. */
  readonly prevResult: JsonObject;
  readonly agent: AgentClient;
}
