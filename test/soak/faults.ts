import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import type { BywayDaemon } from '../lab/byway';
import { loseFrames, stopLosingFrames } from '../lab/frame-loss';
import type { ClusterNode } from '../lab/node';
import { FRAGILE, list, type Stage } from './stage';

export interface Fault {
  name: string;
  /** The daemon that it ends. */
  victim?: BywayDaemon;
  /** The node whose kubelet it leaves waiting for answers. */
  silences?: ClusterNode;
  /** It is in the first round. */
  isFirst?: true;
  /** It begins before the others of its round, which may stop the API server. */
  needsApi?: true;
  /** In place of a few seconds. */
  lastsMs?: number;
  begin(): Promise<void>;
  end(): Promise<void>;
  /** For when every daemon runs again. */
  after?(): Promise<void>;
}

export function nameOf(daemon: BywayDaemon): string {
  return 'name' in daemon.machine ? `${daemon.machine.name}'s ${daemon.name}` : `the ${daemon.name}`;
}

/** The holder of the VRRP balancer, and one of the BGP balancer's that carry traffic. */
async function deleteGateways(stage: Stage): Promise<void> {
  for (const { status } of await list(stage, '/apis/byway.dev/v1alpha1/loadbalancers'))
    await stage.cluster.request('DELETE', `/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods/${status.active}`);
}

/** A link that was down has lost its IPv6 address, so the pod is made anew. */
async function replaceFragile(stage: Stage): Promise<void> {
  await stage.tenant.kubectl('delete', 'pod', stage.fragile.name, '--grace-period=1');
  await stage.tenant.apply(FRAGILE);
  stage.fragile = await stage.tenant.pod(stage.fragile.name);
}

function linkFaults(stage: Stage): Fault[] {
  return [
    {
      name: 'silence a backend, with its link up',
      isFirst: true,
      begin: () => loseFrames(stage.fragile, 'net1'),
      end: () => stopLosingFrames(stage.fragile),
    },
    {
      name: "set a backend's link down",
      begin: async () => void (await stage.fragile.run(['ip', 'link', 'set', 'net1', 'down'])),
      end: async () => {},
      after: () => replaceFragile(stage),
    },
  ];
}

export function longOutage({ cluster }: Stage): Fault {
  return {
    name: 'kill the API server for five minutes',
    lastsMs: 300_000,
    begin: () => cluster.stopApiServer(),
    end: () => cluster.startApiServer(),
  };
}

export function allFaults(stage: Stage): Fault[] {
  const { cluster, byway } = stage;
  return [
    {
      name: 'delete a gateway of each balancer',
      isFirst: true,
      needsApi: true,
      begin: () => deleteGateways(stage),
      end: async () => {},
    },
    ...linkFaults(stage),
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
