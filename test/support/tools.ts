import { hasTool } from '../../build/setup/cache';

/** `describe`, for tests that need one of set-up's conda tools: skipped without it, but never in CI. */
export function describeWithTool(tool: string, name: string, body: () => void): void {
  if (hasTool(tool) || process.env.CI === 'true') describe(name, body);
  else describe.skip(`${name} (needs ${tool}, which set-up fetches with micromamba, mamba or conda)`, body);
}
