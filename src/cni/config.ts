import { isAbsolute } from 'node:path';
import type { AttachSettings } from '../attach/plan-links';
import {
  Annotation,
  DEFAULT_STATE_DIR,
  PLUGIN_TYPE,
  POD_ANNOTATIONS,
  STATE_DIR_VARIABLE,
} from '../model/api/names';
import { type AttachmentName, isAttachmentName } from '../model/npwg/attachment-name';
import { attachesBy, isolationOf } from '../model/npwg/plugin-entry';
import { quote } from '../model/problem';
import { field, type JsonObject, numberField, objectField, stringField } from '../model/typed-json';
import type { Environment } from './environment';
import { installedStateDir } from './ipam/state-dir';

export const DEFAULT_ATTACHMENT_CONF_DIR = '/etc/cni/multus/net.d';
const MAX_TIMEOUT_SECONDS = 3600;

/** Byway's own entry in a conflist, as the runtime passes it. */
export interface PluginConfig extends AttachSettings {
  readonly name: string;
  /** Whether Byway attaches the networks, rather than Multus. */
  readonly attach: boolean;
  /** Set inside one attachment's conflist. */
  readonly network?: AttachmentName;
  /** The namespaces whose attachments every pod may use. Absent without namespace isolation. */
  readonly globalNamespaces?: readonly string[];
  readonly delegateTimeoutSeconds: number;
  readonly prevResult?: JsonObject;
  /** The pod's networks annotation: empty if it has none, absent if the runtime passed no annotations. */
  readonly networksAnnotation?: string;
}

export function parseConfig(raw: JsonObject): PluginConfig {
  const name = stringField(raw, 'name');
  if (!name) throw new Error('"name" is missing');
  stateDirOf(raw); // Only DEL may pass over a bad one.
  const network = stringField(raw, 'network')?.trim();
  if (network !== undefined && !isAttachmentName(network)) {
    throw new Error(`"network" must be an attachment's namespace/name, not ${quote(network)}`);
  }
  const attach = attachesBy(raw);
  if (attach && network !== undefined) throw new Error('"network" and "attach": true exclude each other');
  const delegateTimeoutSeconds = numberField(raw, 'delegateTimeoutSeconds') ?? 60;
  if (delegateTimeoutSeconds <= 0 || delegateTimeoutSeconds > MAX_TIMEOUT_SECONDS) {
    throw new Error(`"delegateTimeoutSeconds" must be above 0 and at most ${MAX_TIMEOUT_SECONDS}`);
  }
  return {
    name,
    attach,
    network,
    prevResult: objectField(raw, 'prevResult'),
    networksAnnotation: networksAnnotationOf(raw),
    globalNamespaces: isolationOf(raw),
    confDir: pathField(raw, 'confDir') ?? DEFAULT_ATTACHMENT_CONF_DIR,
    podResourcesSocket: pathField(raw, 'podResourcesSocket') ?? '/var/lib/kubelet/pod-resources/kubelet.sock',
    deviceInfoDir: pathField(raw, 'deviceInfoDir') ?? '/var/run/k8s.cni.cncf.io/devinfo',
    delegateTimeoutSeconds,
  };
}

export function stateDirOf(raw: JsonObject): string {
  return pathField(raw, 'stateDir') ?? DEFAULT_STATE_DIR;
}

/** Present if another plugin calls Byway as its IPAM plugin. That plugin passes on its own config, `type` included. */
export function ipamSectionOf(raw: JsonObject): JsonObject | undefined {
  const ipam = objectField(raw, 'ipam');
  return ipam && field(ipam, 'type') === PLUGIN_TYPE && field(raw, 'type') !== PLUGIN_TYPE ? ipam : undefined;
}

export function ipamStateDirOf(raw: JsonObject, env: Environment): string {
  const own = pathField(ipamSectionOf(raw) ?? {}, 'stateDir');
  return own ?? env[STATE_DIR_VARIABLE] ?? installedStateDir() ?? DEFAULT_STATE_DIR;
}

function networksAnnotationOf(raw: JsonObject): string | undefined {
  const annotations = objectField(objectField(raw, 'runtimeConfig') ?? {}, POD_ANNOTATIONS);
  if (annotations === undefined) return undefined;
  // Kubernetes tells annotations apart by letter case.
  const text = annotations[Annotation.Networks] ?? '';
  if (typeof text === 'string') return text.trim();
  throw new Error(`annotation ${Annotation.Networks} must be a string, not ${quote(text)}`);
}

function pathField(raw: JsonObject, name: string): string | undefined {
  const path = stringField(raw, name)?.trim();
  if (!path) return undefined;
  if (isAbsolute(path)) return path;
  throw new Error(`"${name}" must be an absolute path, not ${quote(path)}`);
}
