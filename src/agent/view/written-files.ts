import { lstatSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { writeVersioned } from '../../state/files';

/** Writes files below one directory, and tells without reading one whether anything else has touched it since. */
export class WrittenFiles {
  readonly #versions = new Map<string, string | undefined>();

  constructor(private readonly directory: string) {}

  write(path: string, content: object): void {
    this.#versions.delete(path);
    try {
      writeVersioned(path, content);
    } catch {
      this.#clearTheWayTo(path);
      writeVersioned(path, content);
    }
    this.#versions.set(path, versionOf(path));
  }

  remove(path: string): void {
    if (versionOf(path) !== undefined) rmSync(path, { force: true, recursive: true });
    this.#versions.delete(path);
  }

  isIntact(path: string): boolean {
    const written = this.#versions.get(path);
    return written !== undefined && written === versionOf(path);
  }

  /** Removes a directory that is where the file belongs, or a file that is where a directory does. */
  #clearTheWayTo(path: string): void {
    if (isDirectory(path)) rmSync(path, { recursive: true });
    for (let above = dirname(path); above.startsWith(this.directory); above = dirname(above))
      if (!isDirectory(above)) this.remove(above);
  }
}

/** Any write changes the `ctime`, and nothing can set that back. */
function versionOf(path: string): string | undefined {
  try {
    const { ino, size, ctimeMs } = lstatSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}

function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
