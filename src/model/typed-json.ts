/** Reading JSON that people type and that Go programs write. */
import { describeError } from './errors';
import { printable, quote } from './problem';

export type JsonObject = Readonly<Record<string, unknown>>;

/** Real configs nest less than ten deep. Thousands would overflow the stack in `JSON.stringify`. */
export const MAX_NESTING = 64;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}

export function isListOf<T>(value: unknown, isItem: (item: unknown) => item is T): value is T[] {
  return isList(value) && value.every(isItem);
}

export function isString(value: unknown): value is string {
  return typeof value === 'string';
}

/** The objects in a list, and none in anything else. */
export function objectsIn(value: unknown): JsonObject[] {
  return isList(value) ? value.filter(isJsonObject) : [];
}

/** The objects in a JSON list, and none in any other text. */
export function objectsInJson(text: string | undefined): JsonObject[] {
  return objectsIn(valueIn(text));
}

/** The strings in a JSON list. Gives `undefined` for any other text. */
export function stringsInJson(text: string | undefined): string[] | undefined {
  const value = valueIn(text);
  return isList(value) ? stringsIn(value) : undefined;
}

/** Gives `undefined` for any text but a JSON object. */
export function objectInJson(text: string | undefined): JsonObject | undefined {
  const value = valueIn(text);
  return isJsonObject(value) ? value : undefined;
}

function valueIn(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? 'null');
  } catch {
    return undefined;
  }
}

/** The strings in a list, and none in anything else. */
export function stringsIn(value: unknown): string[] {
  return isList(value) ? value.filter(isString) : [];
}

/** `JSON.parse`, which also takes a byte order mark and trailing commas, and refuses deep nesting. */
export function parseTypedJson(text: string): unknown {
  let depth = 0;
  // The closing quote is optional so that an unfinished string is scanned once, not from each `"` in it.
  const strict = text.trim().replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|[[\]{}]|,(?=\s*[\]}])/gs, (token) => {
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    if (depth > MAX_NESTING) throw new Error(`JSON nested more than ${MAX_NESTING} deep`);
    return token === ',' ? ' ' : token;
  });
  try {
    return JSON.parse(strict);
  } catch (error) {
    // The message quotes the text as it is, so it can't stay as a cause.
    throw new SyntaxError(printable(describeError(error)));
  }
}

/** A key's value as Go reads it: in any letter case, with `null` as absent. */
export function field(object: JsonObject, name: string): unknown {
  const [key, ...others] = spellings(object, name);
  if (key === undefined) return undefined;
  const rival = others.find((other) => JSON.stringify(object[other]) !== JSON.stringify(object[key]));
  if (rival !== undefined) throw new Error(`${quote(key)} and ${quote(rival)} are one key with two values`);
  return object[key] ?? undefined;
}

/** Sets keys, dropping their other spellings, which Go might prefer. `undefined` removes a key. */
export function withFields(object: JsonObject, fields: JsonObject): JsonObject {
  const replaced = new Set(Object.keys(fields).flatMap((name) => spellings(object, name)));
  return Object.fromEntries([
    ...Object.entries(object).filter(([key]) => !replaced.has(key)),
    ...Object.entries(fields).filter(([, value]) => value !== undefined),
  ]);
}

function spellings(object: JsonObject, name: string): string[] {
  const lower = name.toLowerCase();
  return Object.keys(object).filter((key) => key.toLowerCase() === lower);
}

function typedField<T>(is: (value: unknown) => value is T, expected: string) {
  return (object: JsonObject, name: string): T | undefined => {
    const value = field(object, name);
    if (value === undefined || is(value)) return value;
    throw new Error(`"${name}" must be ${expected}, not ${quote(value)}`);
  };
}

export const stringField = typedField(isString, 'a string');
export const numberField = typedField((value) => typeof value === 'number', 'a number');
export const booleanField = typedField((value) => typeof value === 'boolean', 'true or false');
export const objectField = typedField(isJsonObject, 'an object');
export const stringsField = typedField((value) => isListOf(value, isString), 'a list of strings');
export const objectsField = typedField((value) => isListOf(value, isJsonObject), 'a list of objects');
