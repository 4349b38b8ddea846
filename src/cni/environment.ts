import { type CniArgs, parseCniArgs } from '../attach/cni-args';
import { CniCode, CniError, step } from '../attach/cni-error';
import { INTERFACE_NAME_RULE, isInterfaceName } from '../model/net/interface-name';
import { quote } from '../model/problem';
import { type ContainerId, isContainerId } from '../model/container-id';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The attachment that a call is about, in the runtime's terms. */
export interface ContainerInterface {
  readonly containerId: ContainerId;
  readonly ifname: string;
}

export function required(env: Environment, name: string): string {
  const value = env[name];
  if (value) return value;
  throw new CniError(CniCode.InvalidEnvironment, `${name} is not set`);
}

export function containerInterfaceOf(env: Environment): ContainerInterface {
  const containerId = required(env, 'CNI_CONTAINERID');
  const ifname = required(env, 'CNI_IFNAME');
  if (!isContainerId(containerId)) {
    const rule = 'up to 200 characters: a letter or digit, then those, "_", "." or "-"';
    throw new CniError(CniCode.InvalidEnvironment, `CNI_CONTAINERID ${quote(containerId)} must be ${rule}`);
  }
  if (!isInterfaceName(ifname)) {
    throw new CniError(
      CniCode.InvalidEnvironment,
      `CNI_IFNAME ${quote(ifname)} must be ${INTERFACE_NAME_RULE}`,
    );
  }
  return { containerId, ifname };
}

export function argsOf(env: Environment): CniArgs {
  return step(CniCode.InvalidEnvironment, 'read CNI_ARGS', () => parseCniArgs(env.CNI_ARGS ?? ''));
}
