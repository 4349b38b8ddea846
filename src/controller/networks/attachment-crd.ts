import { isApiError } from '../../kube/api-error';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { ControllerContext } from '../context';

const { plural, kind } = Resources.attachments;
const GROUP = 'k8s.cni.cncf.io';
const NAME = `${plural}.${GROUP}`;

const SCHEMA = {
  type: 'object',
  description: 'A network that pods can ask to be attached to.',
  properties: {
    spec: {
      type: 'object',
      properties: { config: { type: 'string', description: 'A CNI config or config list, as JSON.' } },
    },
  },
};

const SPEC = {
  group: GROUP,
  scope: 'Namespaced',
  names: { plural, kind, singular: 'network-attachment-definition', shortNames: ['net-attach-def', 'nad'] },
  versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: SCHEMA } }],
};

/** Creates the NetworkAttachmentDefinition CRD if the cluster lacks it. It is Multus's too, so is never changed. */
export class AttachmentCrd {
  readonly #context: ControllerContext;
  readonly #queue: WorkQueue;

  constructor(context: ControllerContext) {
    this.#context = context;
    this.#queue = new WorkQueue(context, { name: 'attachment-crd', concurrency: 1 });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#queue.add(NAME);
    return this.#queue.run(() => this.#ensure(signal), signal);
  }

  async #ensure(signal: AbortSignal): Promise<void> {
    const { client, log } = this.#context;
    if (await client.get(Resources.definitions, { name: NAME }, signal)) return;
    try {
      // RBAC can confine an apply to one name, which it can't a create. The version, which no CRD
      // can have, makes the apply fail if another has created this one meanwhile.
      await client.apply(
        Resources.definitions,
        { metadata: { name: NAME, resourceVersion: '1' }, spec: SPEC },
        signal,
      );
      log.info({ name: NAME }, 'created a CustomResourceDefinition');
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
    }
  }
}
