import type { BywayDaemon } from '../lab/byway';
import type { ClusterNode } from '../lab/node';
import type { Stage } from './stage';

export interface Fault {
  name: string;
  /** The daemon that it ends. */
  victim?: BywayDaemon;
  /** The node whose kubelet it leaves waiting for answers. */
  silences?: ClusterNode;
  begin(): Promise<void>;
  end(): Promise<void>;
}

export function nameOf(daemon: BywayDaemon): string {
  return 'name' in daemon.machine ? `${daemon.machine.name}'s ${daemon.name}` : `the ${daemon.name}`;
}

export function allFaults({ cluster, byway }: Stage): Fault[] {
  return [
    ...[byway.controller, ...byway.agents].map((victim) => ({
      name: `kill ${nameOf(victim)}`,
      victim,
      begin: () => victim.kill(),
      end: () => victim.start(),
    })),
    ...cluster.nodes.map((node) => ({
      name: `cut ${node.name} off from the API`,
      silences: node,
      begin: () => node.cutFromApi(),
      end: () => node.reconnectToApi(),
    })),
    {
      name: 'kill the API server',
      begin: () => cluster.stopApiServer(),
      end: () => cluster.startApiServer(),
    },
    // A running API server has history of its own, so only this makes every watcher list again.
    {
      name: 'compact etcd under a killed API server',
      begin: () => cluster.stopApiServer().then(() => cluster.compactEtcd()),
      end: () => cluster.startApiServer(),
    },
  ];
}
