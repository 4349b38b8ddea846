import { keyOf } from '../../kube/objects';
import type { PeersSnapshot, PodSnapshot } from '../../state/policy-format';
import { peersPath, podPath, policiesPath } from '../../state/policy-snapshot';
import type { AgentContext } from '../context';
import type { WrittenFiles } from '../view/written-files';

/** Gives `undefined` for a file that should not be there. */
type Content = () => object | undefined;

/** The snapshot's files for policies. */
export class PolicyFiles {
  readonly #written = new Map<string, Content>();
  readonly #due = new Map<string, Content>();

  /** Call it before the policies' first refresh. */
  constructor(
    { policies, caches, layout }: AgentContext,
    private readonly files: WrittenFiles,
    onDue: () => void,
  ) {
    const podsByNamespace = caches.pods.index(({ namespace }) => [namespace]);
    const markPod = (key: string): unknown =>
      this.#due.set(podPath(layout, key), (): PodSnapshot | undefined => {
        const pod = caches.pods.get(key);
        if (!pod || !policies.policiesIn(pod.namespace)) return undefined;
        return { uid: pod.runtimeUid, labels: pod.labels, namedPorts: pod.namedPorts };
      });
    policies.onChange(({ namespaces, pods, slices }) => {
      pods.forEach(markPod);
      for (const namespace of namespaces) {
        const path = policiesPath(layout, namespace);
        if (!this.#written.has(path) || !policies.policiesIn(namespace))
          for (const pod of podsByNamespace.get(namespace)) markPod(keyOf(pod));
        this.#due.set(path, () => policies.policiesIn(namespace));
      }
      for (const slice of slices) {
        this.#due.set(peersPath(layout, slice), (): PeersSnapshot | undefined => {
          const entries = policies.peersIn(slice);
          return entries && { entries };
        });
      }
      onDue();
    });
    // One that goes along with its namespace's last policy is in no change.
    caches.pods.onChange(
      (_before, after, key) => !after && this.#written.has(podPath(layout, key)) && markPod(key),
    );
  }

  get paths(): string[] {
    return [...this.#written.keys()];
  }

  /** Makes due again what something else has removed or changed, and says how many files those are. */
  audit(): number {
    const lost = [...this.#written].filter(([path]) => !this.#due.has(path) && !this.files.isIntact(path));
    for (const [path, content] of lost) this.#due.set(path, content);
    return lost.length;
  }

  /** Before the node's file, which lists the namespaces. */
  write(): void {
    for (const [path, content] of this.#due) {
      const value = content();
      if (!value) continue;
      this.files.write(path, value);
      this.#written.set(path, content);
      this.#due.delete(path);
    }
  }

  /** After it. */
  removeUnused(): void {
    for (const path of this.#due.keys()) {
      this.files.remove(path);
      this.#written.delete(path);
      this.#due.delete(path);
    }
  }
}
