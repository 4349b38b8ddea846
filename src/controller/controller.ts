import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Daemon } from '../kube/daemon';
import { LeaderElector, type ElectionTiming } from '../kube/leader-elector';
import { runAll, type Runnable, runTogether, untilAborted, type Loop } from '../kube/loops';
import { Resources } from '../kube/resources';
import { CONTROLLER_LEASE, SYSTEM_NAMESPACE } from '../model/api/names';
import { LoadBalancing, type BalancingOptions } from './load-balancing';
import { ControllerCaches } from './caches/caches';
import { AttachmentsCheck } from './checks/attachments';
import { DuplicateAddressesCheck } from './checks/duplicate-addresses';
import { MetadataKeysCheck } from './checks/metadata-keys';
import { ServiceLimitsCheck } from './checks/service-limits';
import { PrimaryAddressHider } from './endpoints/hide-primary-addresses';
import { EndpointsReconciler } from './endpoints/reconciler';
import { ReportedAddresses } from './endpoints/reported-addresses';
import { SliceWriter } from './endpoints/slice-writer';
import { IngressReconciler } from './ingress/reconciler';
import { ClusterIpam } from './ipam/cluster-ipam';
import { LeaderGauges } from './metrics/leader-gauges';
import { addRangeGauges } from './metrics/ranges';
import { addServiceGauges } from './metrics/services';
import { NetworksReconciler } from './networks/reconciler';
import { SharedCrds } from './networks/shared-crds';
import { PeerPublisher } from './policy/peer-publisher';
import { PolicyCheck } from './policy/policy-check';
import { SliceMigration } from '../migration/slices';
import { WarningEvents } from './warning-events';

const LEASE = { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_LEASE };
const GRACE_MS = 10_000;

export interface ControllerOptions extends BalancingOptions {
  readonly election?: ElectionTiming;
  readonly graceMs?: number;
  readonly metricsServiceNames?: boolean;
  /** Traefik's. Without it, Ingresses aren't watched. */
  readonly ingressImage?: string;
  readonly openshift?: boolean;
}

/** Keeps its caches current from the start, and writes only while it holds the Lease. */
export async function runController(
  daemon: Daemon,
  signal: AbortSignal,
  options: ControllerOptions,
): Promise<void> {
  const caches = new ControllerCaches(daemon);
  const context = { ...daemon, caches, graceMs: options.graceMs ?? GRACE_MS };
  const writer = new SliceWriter(context);
  const migrationEvents = new WarningEvents(context, 'migration-events', Resources.services);
  const gauges = new LeaderGauges(daemon.metrics);
  addServiceGauges(gauges, caches, options.metricsServiceNames ?? false);
  addRangeGauges(gauges, caches);
  const balancing = new LoadBalancing(context, options);
  const reported = new ReportedAddresses(context, balancing.caches);
  const policyCheck = new PolicyCheck(context);
  const publishers = [
    new EndpointsReconciler(context, writer, reported),
    new PeerPublisher(context, reported, policyCheck, balancing.caches.balancers),
  ];
  const reconcilers: Runnable[] = [
    gauges,
    new SharedCrds(context),
    { run: (term) => reported.run(term, (loaded) => runAll(publishers, loaded)) },
    policyCheck,
    new SliceMigration(daemon, {
      slices: caches.slices,
      slicesByService: caches.slicesByService,
      deleteSlices: (slices, term) => writer.remove(slices, term),
      warn: (key, problem) => migrationEvents.set(key, caches.services.get(key), [problem]),
    }),
    migrationEvents,
    new NetworksReconciler(context),
    new ClusterIpam(context),
    balancing,
    new PrimaryAddressHider(context),
    new AttachmentsCheck(context),
    new DuplicateAddressesCheck(context),
    new ServiceLimitsCheck(context),
    new MetadataKeysCheck(context, Resources.pods, caches.podsWithKeyProblems),
    new MetadataKeysCheck(context, Resources.namespaces, caches.namespaces),
    new MetadataKeysCheck(context, Resources.attachments, caches.attachments),
    new MetadataKeysCheck(context, Resources.podNetworks, caches.podNetworks),
  ];

  const { ingressImage: image, clusterDomain, openshift } = options;
  if (image !== undefined)
    reconcilers.push(
      new IngressReconciler({ ...context, balancing: balancing.caches }, { image, clusterDomain, openshift }),
    );

  const leading = daemon.metrics.gauge('controller_leader', 'Whether this replica holds the Lease.');
  const lead: Loop = async (term) => {
    leading.set(1);
    await runAll(reconcilers, term);
    leading.set(0);
  };
  const identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
  const elector = new LeaderElector(daemon, {
    lease: LEASE,
    identity,
    timing: options.election,
    problem: () => caches.problem,
  });
  const campaign: Loop = async (running) => {
    // A replica that can't fill its caches mustn't keep the Lease from one that can.
    await untilAborted(running, caches.synced());
    if (running.aborted) return;
    daemon.readiness.set('caches', true);
    daemon.log.info('caches are synced');
    await elector.run(lead, running);
  };

  daemon.readiness.set('caches', false);
  await runTogether(signal, [(running) => caches.run(running), campaign]);
}
