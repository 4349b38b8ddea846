/** The files of the NPWG's device information spec: a device plugin writes one, delegates a copy. */
import { copyFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hasCode } from '../model/errors';
import { isJsonObject, parseTypedJson, type JsonObject } from '../model/typed-json';

export function attachmentInfoFile(directory: string, containerID: string, ifname: string): string {
  return join(directory, 'cni', `byway-${containerID}-${ifname}-device.json`);
}

export function devicePluginInfoFile(directory: string, resourceName: string, deviceID: string): string {
  return join(directory, 'dp', `${resourceName}-${deviceID}-device.json`.replaceAll('/', '-'));
}

/** Device plugins needn't write a file. */
export function copyDeviceInfo(from: string, to: string): void {
  if (!existsSync(from)) return;
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
}

export function readDeviceInfo(path: string): JsonObject | undefined {
  try {
    const info = parseTypedJson(readFileSync(path, 'utf8'));
    if (isJsonObject(info)) return info;
    throw new Error('it is not a JSON object');
  } catch (cause) {
    if (hasCode(cause, 'ENOENT')) return undefined;
    throw new Error(`read ${path}`, { cause });
  }
}
