import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { WorkQueue } from '../kube/work-queue';
import { isAttachmentName } from '../model/attachment-name';
import { describeError } from '../model/errors';
import type { ProxiedService } from '../proxy/service';
import { writeVersioned } from '../state/files';
import {
  attachmentPath,
  type AttachmentSnapshot,
  networkPath,
  nodePath,
  type NodeSnapshot,
} from '../state/snapshot';
import type { AgentContext } from './context';

/** Running pods are served from memory, and ADD asks for a flush, so the files may lag by this much. */
const LAG_MS = 200;

/** Keeps the snapshot's files, from which the plugin works. */
export class Publisher {
  /** Why the files are out of date, if they are. */
  problem: string | undefined;
  #onWritten = (): void => undefined;
  /** Resolves once the files have been written whole. */
  readonly written = new Promise<void>((resolve) => (this.#onWritten = resolve));
  readonly #queue: WorkQueue;
  readonly #networks = new Set<string>();
  readonly #attachments = new Set<string>();
  #everything = true;
  #nodeIsDue = true;
  #currentAt = new Date();

  constructor(private readonly context: AgentContext) {
    this.#queue = new WorkQueue(context, {
      name: 'snapshot',
      concurrency: 1,
      backoff: { firstMs: 200, maxMs: 2000 },
    });
    context.catalog.onChange(({ networks, everything }) => {
      for (const network of networks) this.#networks.add(network);
      this.#everything ||= everything;
      this.#soon();
    });
    context.caches.attachments.onChange((_before, _after, key) => {
      this.#attachments.add(key);
      this.#soon();
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#queue.add('files');
    await this.#queue.run(() => this.#flush(), signal);
    // Until the next agent is up, ADD has only the files.
    this.tryFlush();
  }

  /** For a caller that is better off with an older snapshot than with a failure, which `problem` reports. */
  tryFlush(): void {
    try {
      this.#flush();
    } catch {
      this.#soon();
    }
  }

  /** Notes that the API server was in reach just now. */
  confirm(): void {
    this.#currentAt = new Date();
    this.#nodeIsDue = true;
    this.#soon();
  }

  /** Writes what has changed. What a failure leaves unwritten stays due. */
  #flush(): void {
    try {
      this.context.catalog.refresh();
      this.#write();
      this.problem = undefined;
      this.context.readiness.set('snapshot', true);
      this.#onWritten();
    } catch (error) {
      this.problem = `the snapshot is out of date: ${describeError(error)}`;
      throw error;
    }
  }

  #soon(): void {
    this.#queue.addAfter('files', LAG_MS);
  }

  // Networks come first, so that no attachment ever names one whose Services aren't there yet.
  #write(): void {
    const { catalog, caches, layout, backend } = this.context;
    if (this.#everything) {
      for (const network of catalog.networks()) this.#networks.add(network);
      for (const key of caches.attachments.keys()) this.#attachments.add(key);
      this.#nodeIsDue = true;
    }
    for (const network of this.#networks) {
      const services = catalog.servicesOn(network);
      put(networkPath(layout, network), services.length > 0 ? { services: byAddress(services) } : undefined);
      this.#networks.delete(network);
    }
    for (const key of this.#attachments) {
      if (isAttachmentName(key)) {
        const attachment = caches.attachments.get(key);
        const content: AttachmentSnapshot | undefined = attachment && {
          network: catalog.networkOf(key),
          ...attachment,
        };
        put(attachmentPath(layout, key), content);
      }
      this.#attachments.delete(key);
    }
    if (this.#nodeIsDue) {
      const dmzNamespaces = caches.namespaces.keys().filter((name) => catalog.isDmz(name));
      const node: NodeSnapshot = {
        backend: backend.name,
        currentAt: this.#currentAt.toISOString(),
        dmzNamespaces,
      };
      put(nodePath(layout), node);
      this.#nodeIsDue = false;
    }
    if (this.#everything) this.#removeStrays();
    this.#everything = false;
  }

  /** Those of objects that went while no agent ran. */
  #removeStrays(): void {
    const { catalog, caches, layout } = this.context;
    const wanted = new Set([
      nodePath(layout),
      ...catalog.networks().map((network) => networkPath(layout, network)),
      ...caches.attachments
        .keys()
        .filter(isAttachmentName)
        .map((name) => attachmentPath(layout, name)),
    ]);
    for (const name of readdirSync(layout.snapshot, { recursive: true, encoding: 'utf8' })) {
      const path = join(layout.snapshot, name);
      if (/\.(json|tmp)$/.test(name) && !wanted.has(path)) rmSync(path, { force: true, recursive: true });
    }
  }
}

function put(path: string, content: object | undefined): void {
  if (content) writeVersioned(path, content);
  else rmSync(path, { force: true });
}

/** Spares every plugin call most of its own sort. */
function byAddress(services: readonly ProxiedService[]): ProxiedService[] {
  return services.toSorted((a, b) => ((a.fronts[0]?.address ?? '') < (b.fronts[0]?.address ?? '') ? -1 : 1));
}
