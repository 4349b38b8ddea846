/** What Multus keeps on the node about each container. Only root can write it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { reportedLink } from '../attach/cni-result';
import { namesIn, unlessAbsent } from '../linux/optional-files';
import type { Address } from '../model/net/address';
import { isInterfaceName } from '../model/net/interface-name';
import { type AttachmentName, isAttachmentName } from '../model/npwg/attachment-name';
import { isJsonObject, isString, objectInJson, objectsInJson } from '../model/typed-json';
import type { ContainerId } from '../model/container-id';

/** Its default `cniDir`. */
const DIRECTORY = '/var/lib/cni/multus';

export interface MultusDelegate {
  readonly attachment: AttachmentName;
  readonly ifname: string;
  /** The text of its CNI config. */
  readonly config: string;
}

/**
 * The attachments that Multus is giving a container, `defaultNetworks` included. It saves the list before it runs
 * any plugin, and doesn't add what is hot-plugged later. Gives `undefined` if there is no list.
 */
export function multusDelegatesOf(containerId: ContainerId): MultusDelegate[] | undefined {
  return parseMultusDelegates(textOf(join(DIRECTORY, containerId)));
}

export function parseMultusDelegates(text: string | undefined): MultusDelegate[] | undefined {
  const delegates = objectsInJson(text);
  if (delegates.length === 0) return undefined;
  return delegates.flatMap(({ Name: attachment, ifnameRequest, Bytes: bytes }, position) => {
    const ifname = isString(ifnameRequest) && ifnameRequest !== '' ? ifnameRequest : `net${position}`;
    // The first is the primary network. A config from a file, as the auxiliary chain's is, has a bare name.
    if (position === 0 || !isAttachmentName(attachment) || !isInterfaceName(ifname)) return [];
    return { attachment, ifname, config: isString(bytes) ? Buffer.from(bytes, 'base64').toString() : '' };
  });
}

/** The results that libcni has cached for Multus. `root` is where the host's root is mounted. */
export class MultusResults {
  readonly #directory: string;
  #names: readonly string[] | undefined;

  constructor(root = '/') {
    this.#directory = join(root, DIRECTORY, 'results');
  }

  /** IPAM's gateways for an interface, if a result is cached that gave it one of these addresses. */
  gatewaysOf(
    containerId: ContainerId,
    ifname: string,
    addresses: readonly Address[],
  ): readonly Address[] | undefined {
    this.#names ??= namesIn(this.#directory);
    for (const name of this.#names.filter((each) => each.endsWith(`-${containerId}-${ifname}`))) {
      const result = objectInJson(textOf(join(this.#directory, name)))?.result;
      const link = isJsonObject(result) ? reportedLink(result, ifname) : undefined;
      if (link?.addresses.some((address) => addresses.includes(address))) return link.gateways;
    }
    return undefined;
  }
}

function textOf(path: string): string | undefined {
  return unlessAbsent(() => readFileSync(path, 'utf8'));
}
