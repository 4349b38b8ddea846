/** The names that completion takes from the kubeconfig and the cluster. */
import { connect, type KubeClient } from '../../kube/client';
import { contextNames, type KubeconfigFlags } from '../../kube/kubeconfig';
import { Resources, type Resource } from '../../kube/resources';
import { Label, PROXY_NAME } from '../../model/api/names';
import type { Host } from '../../model/host';
import { ifAllowed } from '../cluster/gather';
import { addressKindOf, isKind, parseNamespace, parseTarget } from '../cluster/names';
import type { TypedWords } from './words';

/** The user waits at the prompt. */
const TIMEOUT_MS = 5000;

interface NameLookup extends TypedWords {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly signal: AbortSignal;
}

const LABEL_SELECTORS = new Map<Resource, string>([
  [Resources.services, `${Label.ProxyName}=${PROXY_NAME}`],
  [Resources.ingresses, `!${Label.IngressProxy}`],
]);

/** By a flag's or an argument's name. */
const FROM_CLUSTER: Readonly<Record<string, (lookup: NameLookup) => Promise<string[]>>> = {
  '--namespace': (lookup) => list(lookup, Resources.namespaces),
  '--node': (lookup) => list(lookup, Resources.nodes),
  '--port': ports,
  '--from': (lookup) => {
    const { args, flags } = lookup;
    const ofService = args.length === 0 || flags.has('--namespace') ? undefined : parseTarget(...args);
    return paths({ ...lookup, namespace: ofService?.namespace ?? lookup.namespace }, Resources.pods);
  },
  service: targets,
};

/** A cluster that is out of reach or refuses has no names: a prompt is no place for an error. */
export async function namesFor(what: string, { env }: Host, typed: TypedWords): Promise<string[]> {
  const { flags } = typed;
  const choice: KubeconfigFlags = {
    kubeconfig: flags.get('--kubeconfig')?.replace(/^(~|\$HOME)(?=\/)/, () => env.HOME ?? ''),
    context: flags.get('--context'),
  };
  const find = FROM_CLUSTER[what];
  try {
    if (what === '--context') return await contextNames(choice, env);
    if (!find) return [];
    const client = await connect(choice, env);
    const namespace = parseNamespace(flags.get('--namespace') ?? client.defaultNamespace);
    return await find({ ...typed, client, namespace, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    return [];
  }
}

async function list(
  { client, signal }: NameLookup,
  resource: Resource,
  namespace?: string,
): Promise<string[]> {
  const labelSelector = LABEL_SELECTORS.get(resource);
  const objects = await client.list(resource, { namespace, labelSelector, metadataOnly: true }, signal);
  return objects.map(({ metadata }) => metadata.name);
}

async function targets(lookup: NameLookup): Promise<string[]> {
  const { args, prefix } = lookup;
  const addresses = await addressNames(lookup);
  if (addresses) return addresses;
  if (args.length === 0)
    return [
      ...(await paths(lookup, Resources.services)),
      ...(prefix.includes('/') ? [] : ['pod/', 'ingress/', 'address/']),
    ];
  // The kind may be a word of its own.
  if (args.length > 1 || !isKind(args[0] ?? '')) return [];
  return paths(lookup, resourceOf(args[0] ?? '', Resources.services));
}

/** The PodAddresses' names, which have no colon for a shell to split at. Nothing if no address is being typed. */
async function addressNames(lookup: NameLookup): Promise<string[] | undefined> {
  const typed = [...lookup.args, lookup.prefix].join('/');
  const kind = addressKindOf(typed);
  const isAddress = kind
    ? typed !== kind && lookup.args.length <= 1
    : lookup.args.length === 0 && /^\d/.test(typed);
  if (!isAddress) return undefined;
  const names = await list(lookup, Resources.podAddresses);
  return kind && lookup.args.length === 0 ? names.map((name) => `${kind}/${name}`) : names;
}

function resourceOf(kind: string, usual: Resource): Resource {
  if (kind.startsWith('po')) return Resources.pods;
  return kind.startsWith('ing') ? Resources.ingresses : usual;
}

/** Completes `[kind/][namespace/]name`. Namespaces are offered once no name fits. */
async function paths(lookup: NameLookup, usual: Resource): Promise<string[]> {
  const [, kind = '', namespace, start = ''] =
    /^((?:po|pods?|svc|services?|ing|ingress(?:es)?)\/)?(?:([^/]+)\/)?([^/]*)$/.exec(lookup.prefix) ?? [];
  const resource = resourceOf(kind, usual);
  const names = await list(lookup, resource, namespace ?? lookup.namespace);
  if (namespace !== undefined) return names.map((name) => `${kind}${namespace}/${name}`);
  if (start === '' || names.some((name) => name.startsWith(start))) return names.map((name) => kind + name);
  const namespaces = await ifAllowed(list(lookup, Resources.namespaces));
  return namespaces?.map((name) => `${kind}${name}/`) ?? [];
}

async function ports({ client, signal, namespace, args }: NameLookup): Promise<string[]> {
  const target = parseTarget(...args);
  const name = { namespace: target.namespace ?? namespace, name: target.name };
  if (target.kind === 'pod') {
    const containers = (await client.get(Resources.pods, name, signal))?.spec?.containers ?? [];
    return containers
      .flatMap((container) => container.ports ?? [])
      .flatMap(({ containerPort, name }) => [String(containerPort), ...(name ? [name] : [])]);
  }
  const service = await client.get(Resources.services, name, signal);
  return (service?.spec?.ports ?? []).flatMap(({ port, name }) => [String(port), ...(name ? [name] : [])]);
}
