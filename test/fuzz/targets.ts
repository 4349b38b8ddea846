import { CNI_TARGETS } from './cni';
import { KERNEL_TARGETS } from './kernel';
import { MODEL_TARGETS } from './model';
import { STATE_TARGETS } from './state';
import type { FuzzTarget } from './target';

export const TARGETS: Record<string, FuzzTarget> = {
  ...MODEL_TARGETS,
  ...CNI_TARGETS,
  ...STATE_TARGETS,
  ...KERNEL_TARGETS,
};
