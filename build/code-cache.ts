import { execFileSync } from 'node:child_process';

/**
 * Compiles every function of the script ahead of time, which saves a usual ADD 24 ms. Node's `useCodeCache` covers
 * only the top level, and V8 would compile the rest on each call. A cache that V8 rejects is just ignored.
 */
export function writeCodeCache(node: string, script: string, output: string): void {
  const program = `
    const [, script, output] = process.argv;
    v8.setFlagsFromString('--no-lazy');
    const compiled = new vm.Script(fs.readFileSync(script, 'utf8'));
    v8.setFlagsFromString('--lazy'); // The cache records the flags, and must match those of a plain start.
    fs.writeFileSync(output, compiled.createCachedData());`;
  execFileSync(node, ['-e', program, script, output], { env: {} });
}
