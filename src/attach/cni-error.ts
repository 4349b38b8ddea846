/** The spec's error codes, and from 100 on ours. */
export const CniCode = {
  IncompatibleVersion: 1,
  UnknownContainer: 3,
  InvalidEnvironment: 4,
  IoFailure: 5,
  DecodingFailure: 6,
  InvalidConfig: 7,
  TryAgainLater: 11,
  InvalidAnnotation: 100,
  InvalidAttachment: 101,
  AttachmentForbidden: 102,
  DelegateFailed: 103,
  DeviceUnavailable: 104,
  ProgrammingFailed: 105,
  CheckFailed: 106,
  GarbageRemains: 107,
  AddressUnavailable: 108,
  Internal: 999,
} as const;
export type CniCode = (typeof CniCode)[keyof typeof CniCode];

export class CniError extends Error {
  readonly code: CniCode;

  constructor(code: CniCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Runs one step, and gives whatever it throws a code and the name of the action. */
export function step<T>(code: CniCode, action: string, run: () => T): T {
  try {
    return run();
  } catch (cause) {
    throw new CniError(code, action, { cause });
  }
}
