/** Reading the fields of a custom resource, which the API server has not validated. Each error names the field. */
import { quote } from '../problem';
import { isJsonObject, isList, type JsonObject } from '../typed-json';

export class InvalidField extends Error {
  constructor(path: string, problem: string) {
    super(`${path} ${problem}`);
  }
}

/** A misspelled key is refused, as a rule that lost it would allow more. `null` is absent, as in Go. */
export function objectAt(value: unknown, path: string, keys?: readonly string[]): JsonObject {
  if (!isJsonObject(value)) throw new InvalidField(path, `is ${quote(value)}, and must be an object`);
  const entries = Object.entries(value).filter(([, each]) => each !== null);
  const unknown = keys && Object.keys(value).find((key) => !keys.includes(key));
  if (keys && unknown !== undefined)
    throw new InvalidField(
      path,
      `has the unknown field ${quote(unknown)}, and takes only ${keys.join(', ')}`,
    );
  return Object.fromEntries(entries);
}

/** Empty if it is absent. */
export function listAt<T>(
  value: unknown,
  path: string,
  read: (item: unknown, path: string, index: number) => T,
): T[] {
  if (value === undefined || value === null) return [];
  if (!isList(value)) throw new InvalidField(path, `is ${quote(value)}, and must be a list`);
  return value.map((item, index) => read(item, `${path}[${index}]`, index));
}

/** In any letter case. */
export function choiceAt<T extends string>(value: unknown, path: string, choices: readonly T[]): T {
  const typed = typeof value === 'string' ? value.trim().toLowerCase() : undefined;
  const choice = choices.find((each) => each.toLowerCase() === typed);
  if (choice === undefined)
    throw new InvalidField(path, `is ${quote(value)}, and must be one of ${choices.join(', ')}`);
  return choice;
}

/** Gives `undefined` after passing an `InvalidField`'s message to `report`. */
export function unlessInvalid<T>(read: () => T, report: (message: string) => void): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InvalidField)) throw error;
    report(error.message);
    return undefined;
  }
}
