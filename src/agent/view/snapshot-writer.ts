import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { WorkQueue } from '../../kube/work-queue';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { describeError } from '../../model/errors';
import { type AttachmentName, isAttachmentName, splitAttachmentName } from '../../model/npwg/attachment-name';
import type { GatewayConfig } from '../../proxy/gateway/config';
import type { ProxiedService } from '../../proxy/services/service';
import { gatewaySnapshotOf } from '../../state/gateway-format';
import { attachmentPath, gatewayPath, networkPath, nodePath } from '../../state/snapshot';
import { type AttachmentSnapshot, networkSnapshotOf, type NodeSnapshot } from '../../state/snapshot-format';
import type { AgentContext } from '../context';
import { PolicyFiles } from '../policy/policy-files';
import { WrittenFiles } from './written-files';

/** Running pods are served from memory, and ADD asks for a flush, so the files may lag by this much. */
const LAG_MS = 200;
/** An audit costs one `lstat` for each file, however many Services it holds. */
const AUDIT_MS = 5000;

/** Keeps the snapshot's files, from which the plugin works. */
export class SnapshotWriter {
  #problem: string | undefined;
  #onProblemChange = (): void => undefined;
  #onWritten = (): void => undefined;
  /** Resolves once the files have been written whole. */
  readonly written = new Promise<void>((resolve) => (this.#onWritten = resolve));
  readonly #queue: WorkQueue;
  readonly #files: WrittenFiles;
  readonly #policyFiles: PolicyFiles;
  /** What is due to be written. */
  readonly #networks = new Set<string>();
  readonly #attachments = new Set<AttachmentName>();
  /** The network that each attachment's file names. */
  readonly #networkOf = new Map<AttachmentName, string>();
  /** Networks whose file goes if they have neither Services nor attachments. */
  readonly #maybeUnused = new Set<string>();
  /** What each gateway's file holds, by its path. */
  #gateways = new Map<string, GatewayConfig>();
  /** What the node's file holds. */
  #node: NodeSnapshot | undefined;
  #dmzNamespaces: readonly string[] | undefined;
  #everything = true;
  #nodeIsDue = true;
  #currentAt = new Date();

  constructor(private readonly context: AgentContext) {
    const { serviceCache, balancers, caches, layout } = context;
    this.#files = new WrittenFiles(layout.snapshot);
    this.#policyFiles = new PolicyFiles(context, this.#files, () => this.#soon());
    this.#queue = new WorkQueue(context, {
      name: 'snapshot',
      concurrency: 1,
      backoff: { firstMs: 200, maxMs: 2000 },
    });
    const byNamespace = caches.attachments.index(({ name }) => [splitAttachmentName(name).namespace]);
    serviceCache.onChange(({ networks, namespaces, everything }) => {
      for (const name of namespaces)
        for (const attachment of byNamespace.get(name)) this.#mark(attachment.name);
      for (const network of networks) this.#networks.add(network);
      this.#everything ||= everything;
      if (namespaces.size > 0) this.#dmzNamespaces = undefined;
      this.#soon();
    });
    balancers.onChange(() => this.#soon());
    caches.pods.onChange((before, after) => {
      if ((before ?? after)?.namespace === GATEWAY_NAMESPACE && before?.uid !== after?.uid) this.#soon();
    });
    caches.attachments.onChange((_before, _after, key) => this.#mark(key));
    caches.balancers.onChange((before, after) => {
      if (before?.network !== after?.network) for (const each of [before, after]) this.#mark(each?.network);
    });
  }

  /** Why the files are out of date, if they are. */
  get problem(): string | undefined {
    return this.#problem;
  }

  onProblemChange(handler: () => void): void {
    this.#onProblemChange = handler;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#queue.add('files');
    this.#queue.addAfter('audit', AUDIT_MS);
    await this.#queue.run((key) => {
      if (key === 'audit') {
        this.#queue.addAfter('audit', AUDIT_MS);
        this.#audit();
      }
      this.#flush();
    }, signal);
    // Until the next agent is up, ADD has only the files.
    this.#audit();
    this.tryFlush();
  }

  /**
   * For a caller that is better off with an older snapshot than with a failure, which `problem` reports.
   * It also restores the files that an ADD of these attachments reads.
   */
  tryFlush(attachments: readonly AttachmentName[] = []): void {
    const { layout } = this.context;
    const paths = attachments.flatMap((name) => {
      const network = this.#networkOf.get(name);
      return network === undefined ? [] : [attachmentPath(layout, name), networkPath(layout, network)];
    });
    if (![nodePath(layout), ...paths].every((path) => this.#files.isIntact(path))) this.#audit();
    try {
      this.#flush();
    } catch {
      this.#soon();
    }
  }

  /** Notes that every cache followed the API server just now. */
  confirm(): void {
    this.#currentAt = new Date();
    this.#soon();
  }

  /** Makes due again what something else has removed or changed. */
  #audit(): void {
    const { serviceCache, layout, log } = this.context;
    const isLost = (path: string): boolean => !this.#files.isIntact(path);
    const countDue = (): number => this.#networks.size + this.#attachments.size + Number(this.#nodeIsDue);
    const before = countDue();
    for (const network of new Set([...serviceCache.networks(), ...this.#networkOf.values()]))
      if (isLost(networkPath(layout, network))) this.#networks.add(network);
    for (const name of this.#networkOf.keys())
      if (isLost(attachmentPath(layout, name))) this.#attachments.add(name);
    this.#nodeIsDue ||= isLost(nodePath(layout));
    const files = countDue() - before + this.#policyFiles.audit();
    if (files > 0) log.warn({ files }, 'restoring files of the snapshot that were removed or changed');
  }

  /** Writes what has changed. What a failure leaves unwritten stays due. */
  #flush(): void {
    try {
      this.context.serviceCache.refresh();
      this.context.policies.refresh();
      this.#write();
      this.#setProblem(undefined);
      this.context.readiness.set('snapshot', true);
      this.#onWritten();
    } catch (error) {
      this.#setProblem(`the snapshot is out of date: ${describeError(error)}`);
      throw error;
    }
  }

  #setProblem(problem: string | undefined): void {
    if (problem === this.#problem) return;
    this.#problem = problem;
    this.#onProblemChange();
  }

  #mark(attachment: string | undefined): void {
    if (isAttachmentName(attachment)) this.#attachments.add(attachment);
    this.#soon();
  }

  #soon(): void {
    this.#queue.addAfter('files', LAG_MS);
  }

  // A network's file comes before that of any attachment which names it, and goes after.
  #write(): void {
    const { serviceCache, caches } = this.context;
    if (this.#everything) {
      for (const network of serviceCache.networks()) this.#networks.add(network);
      for (const key of caches.attachments.keys().filter(isAttachmentName)) this.#attachments.add(key);
      this.#nodeIsDue = true;
    }
    for (const network of this.#networks) this.#writeNetwork(network);
    for (const name of this.#attachments) this.#writeAttachment(name);
    this.#writeGateways();
    this.#policyFiles.write();
    this.#writeNode();
    this.#policyFiles.removeUnused();
    this.#removeUnusedNetworks();
    if (this.#everything) this.#removeStrays();
    this.#everything = false;
  }

  #writeNode(): void {
    const { serviceCache, balancers, policies, caches, layout, dataplane } = this.context;
    const node: NodeSnapshot = {
      backend: dataplane.name,
      currentAt: this.#currentAt.toISOString(),
      dmzNamespaces: (this.#dmzNamespaces ??= caches.namespaces
        .keys()
        .filter((name) => serviceCache.isDmz(name))),
      returnGateways: balancers.returnGateways(),
      policySupport: policies.support,
      policyNamespaces: policies.namespaces(),
      unreachable: serviceCache.unreachable.list(),
    };
    if (!this.#nodeIsDue && isDeepStrictEqual(node, this.#node)) return;
    this.#files.write(nodePath(layout), node);
    this.#node = node;
    this.#nodeIsDue = false;
  }

  #writeGateways(): void {
    const { balancers, layout } = this.context;
    const wanted = new Map(
      balancers.localGateways().map(({ member, config }) => [gatewayPath(layout, member.name), config]),
    );
    for (const [path, config] of wanted) {
      if (this.#gateways.get(path) !== config || !this.#files.isIntact(path))
        this.#files.write(path, gatewaySnapshotOf(config));
    }
    for (const path of this.#gateways.keys()) if (!wanted.has(path)) this.#files.remove(path);
    this.#gateways = wanted;
  }

  #writeNetwork(network: string): void {
    const { serviceCache, layout } = this.context;
    const services = byAddress(serviceCache.servicesOn(network));
    this.#files.write(networkPath(layout, network), networkSnapshotOf(services));
    if (services.length === 0) this.#maybeUnused.add(network);
    this.#networks.delete(network);
  }

  #writeAttachment(name: AttachmentName): void {
    const { serviceCache, caches, layout } = this.context;
    const [attachment, network] = [caches.attachments.get(name), serviceCache.networkOf(name)];
    const earlier = this.#networkOf.get(name);
    if (attachment) {
      if (!this.#files.isIntact(networkPath(layout, network))) this.#writeNetwork(network);
      const balancers = caches.balancersOn(name);
      const { config, resourceName, allowedNamespaces } = attachment;
      const content: AttachmentSnapshot = {
        network,
        hasNetworkFile: true,
        config,
        resourceName,
        allowedNamespaces,
        balancers,
      };
      this.#files.write(attachmentPath(layout, name), content);
      this.#networkOf.set(name, network);
    } else {
      this.#files.remove(attachmentPath(layout, name));
      this.#networkOf.delete(name);
    }
    if (earlier !== undefined && earlier !== this.#networkOf.get(name)) this.#maybeUnused.add(earlier);
    this.#attachments.delete(name);
  }

  #removeUnusedNetworks(): void {
    if (this.#maybeUnused.size === 0) return;
    const { serviceCache, layout } = this.context;
    const named = new Set(this.#networkOf.values());
    for (const network of this.#maybeUnused) {
      if (!named.has(network) && serviceCache.servicesOn(network).length === 0)
        this.#files.remove(networkPath(layout, network));
      this.#maybeUnused.delete(network);
    }
  }

  /** Those of objects that went while no agent ran. */
  #removeStrays(): void {
    const { serviceCache, layout } = this.context;
    const wanted = new Set([
      nodePath(layout),
      ...this.#gateways.keys(),
      ...this.#policyFiles.paths,
      ...[...serviceCache.networks(), ...this.#networkOf.values()].map((network) =>
        networkPath(layout, network),
      ),
      ...[...this.#networkOf.keys()].map((name) => attachmentPath(layout, name)),
    ]);
    for (const name of readdirSync(layout.snapshot, { recursive: true, encoding: 'utf8' })) {
      const path = join(layout.snapshot, name);
      if (/\.(json|tmp)$/.test(name) && !wanted.has(path)) rmSync(path, { force: true, recursive: true });
    }
  }
}

/** Spares every plugin call most of its own sort. */
function byAddress(services: readonly ProxiedService[]): ProxiedService[] {
  return services.toSorted((a, b) => ((a.vips[0]?.address ?? '') < (b.vips[0]?.address ?? '') ? -1 : 1));
}
