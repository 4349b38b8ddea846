import { isApiError } from '../../kube/api-error';
import { definitionNameOf, type Resource, Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { ControllerContext } from '../context';

const DEFINITIONS = new Map([
  definition(Resources.attachments, 'network-attachment-definition', ['net-attach-def', 'nad'], {
    description: 'A network that pods can ask to be attached to.',
    spec: {
      properties: { config: { type: 'string', description: 'A CNI config or config list, as JSON.' } },
    },
  }),
  definition(Resources.policies, 'multi-networkpolicy', ['multi-policy'], {
    description: 'A NetworkPolicy for the networks that the annotation k8s.v1.cni.cncf.io/policy-for lists.',
    // The API server would drop a misspelled field, and a rule without its peers allows everyone.
    spec: { description: "As a NetworkPolicy's.", 'x-kubernetes-preserve-unknown-fields': true },
  }),
]);

function definition(
  resource: Resource,
  singular: string,
  shortNames: readonly string[],
  { description, spec }: { description: string; spec: object },
): [name: string, spec: object] {
  const { plural, kind, apiVersion } = resource;
  const [group, name] = apiVersion.split('/');
  const openAPIV3Schema = { type: 'object', description, properties: { spec: { type: 'object', ...spec } } };
  const versions = [{ name, served: true, storage: true, schema: { openAPIV3Schema } }];
  return [
    definitionNameOf(resource),
    { group, scope: 'Namespaced', names: { plural, kind, singular, shortNames }, versions },
  ];
}

/** Creates the CRDs of attachments and policies if the cluster lacks them. They are others' too, so are never changed. */
export class SharedCrds {
  readonly #context: ControllerContext;
  readonly #queue: WorkQueue;

  constructor(context: ControllerContext) {
    this.#context = context;
    this.#queue = new WorkQueue(context, { name: 'attachment-crd', concurrency: 1 });
  }

  run(signal: AbortSignal): Promise<void> {
    for (const name of DEFINITIONS.keys()) this.#queue.add(name);
    return this.#queue.run((name) => this.#ensure(name, signal), signal);
  }

  async #ensure(name: string, signal: AbortSignal): Promise<void> {
    const { client, log } = this.#context;
    if (await client.get(Resources.definitions, { name }, signal)) return;
    try {
      // RBAC can confine an apply to one name, which it can't a create. The version, which no CRD
      // can have, makes the apply fail if another has created this one meanwhile.
      const object = { metadata: { name, resourceVersion: '1' }, spec: DEFINITIONS.get(name) ?? {} };
      await client.apply(Resources.definitions, object, signal);
      log.info({ name }, 'created a CustomResourceDefinition');
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
    }
  }
}
