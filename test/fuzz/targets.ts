import { AGENT_SOCKET_TARGETS } from './agent-socket';
import { CNI_TARGETS } from './cni';
import { COMMAND_LINE_TARGETS } from './command-line';
import { GATEWAY_TARGETS } from './gateway';
import { INGRESS_TARGETS } from './ingress';
import { KERNEL_TARGETS } from './kernel';
import { KERNEL_QUERY_TARGETS } from './kernel-queries';
import { MODEL_TARGETS } from './model';
import { NODE_CONFIG_TARGETS } from './node-configs';
import { OBJECT_TARGETS } from './objects';
import { SNAPSHOT_TARGETS } from './snapshot';
import { STATE_TARGETS } from './state';
import type { FuzzTarget } from './target';

export const TARGETS: Record<string, FuzzTarget> = {
  ...MODEL_TARGETS,
  ...OBJECT_TARGETS,
  ...INGRESS_TARGETS,
  ...COMMAND_LINE_TARGETS,
  ...CNI_TARGETS,
  ...NODE_CONFIG_TARGETS,
  ...AGENT_SOCKET_TARGETS,
  ...GATEWAY_TARGETS,
  ...STATE_TARGETS,
  ...SNAPSHOT_TARGETS,
  ...KERNEL_TARGETS,
  ...KERNEL_QUERY_TARGETS,
};
