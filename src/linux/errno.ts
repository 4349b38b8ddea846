import { getSystemErrorMap } from 'node:util';

/** A failed system call or netlink request, with the `code` that Node's own errors would have. */
export class SystemError extends Error {
  readonly code: string;

  /** `errno` is negative, as the kernel returns it. */
  constructor(action: string, errno: number, detail?: string) {
    const [code, meaning] = getSystemErrorMap().get(errno) ?? [`errno ${-errno}`, 'system error'];
    super(`${action}: ${detail ?? meaning} (${code})`);
    this.code = code;
  }
}

export function checked(action: string, result: number): number {
  if (result < 0) throw new SystemError(action, result);
  return result;
}
