import { ALLOCATE_TIMEOUT_MS } from '../../agent/socket/protocol';
import type { CniArgs } from '../../attach/cni-args';
import { CniCode, CniError } from '../../attach/cni-error';
import type { PodReference } from '../../model/sandbox-record';
import type { JsonObject } from '../../model/typed-json';
import { addressLockPath } from '../../state/address-records';
import { FileLock } from '../../state/file-lock';
import type { StateLayout } from '../../state/layout';
import type { ContainerInterface, Environment } from '../environment';

/** One call of the IPAM plugin, for one interface. */
export interface IpamCall extends ContainerInterface {
  readonly env: Environment;
  /** The calling plugin's whole config, and its `ipam` section. */
  readonly raw: JsonObject;
  readonly ipam: JsonObject;
  readonly layout: StateLayout;
  readonly args: CniArgs;
  readonly pod: PodReference | undefined;
  readonly uid: string;
  /** Of its address record. */
  readonly key: string;
}

export async function withAddressLock<T>(
  { layout, key, ifname }: IpamCall,
  work: () => T | Promise<T>,
): Promise<T> {
  const lock = await FileLock.take(addressLockPath(layout, key), ALLOCATE_TIMEOUT_MS).catch(
    (cause: unknown) => {
      throw new CniError(CniCode.IoFailure, `lock the addresses of ${ifname}`, { cause });
    },
  );
  if (lock === undefined)
    throw new CniError(CniCode.TryAgainLater, `another call for the pod's ${ifname} is still running`);
  try {
    return await work();
  } finally {
    lock.remove();
  }
}
