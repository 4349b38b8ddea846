import { draftGateway } from '../../../src/controller/gateways/manifests';
import { commandToOpen, mayAttach, parseAllowedNamespaces } from '../../../src/model/npwg/attachment-access';

const may = (namespace, annotation?, global = ['default']) =>
  mayAttach({ namespace }, 'infra/data', { allowedNamespaces: parseAllowedNamespaces(annotation) }, global);

test("an attachment is for its own namespace's pods, unless that namespace is global", () => {
  expect([may('infra'), may('shop'), may('default'), may('shop', undefined, ['infra'])]).toEqual([
    true,
    false,
    false,
    true,
  ]);
});

test.each(['shop', 'a,shop', ' a , shop, ', 'a\r\nshop\r\n', 'a shop', '\ufeffshop', '*', ' *\n', 'a, *'])(
  '%j opens it to shop',
  (annotation) => expect(may('shop', annotation)).toBe(true),
);

test.each(['', ',', 'sho', 'shop-2', 'Shop', 'sh*', '**', 'infra/shop', 'all'])('%j does not', (annotation) =>
  expect(may('shop', annotation)).toBe(false),
);

test("a gateway gets its own balancer's attachment and no other", () => {
  const { metadata } = draftGateway(
    { name: 'edge-1', uid: 'u', status: { network: 'infra/data' } },
    {},
    { ips: [], avoidedNodes: [] },
  );
  const mayUse = (pod, balancers) => mayAttach(pod, 'infra/data', { balancers }, []);
  expect(mayUse(metadata, ['other', 'edge-1'])).toBe(true);
  expect(mayUse(metadata, ['edge'])).toBe(false);
  expect(mayUse(metadata, undefined)).toBe(false);
  expect(mayUse({ ...metadata, namespace: 'shop' }, ['edge-1'])).toBe(false);
  expect(mayUse({ ...metadata, name: 'edge-1' }, ['edge-1'])).toBe(false);
});

test('the command keeps the namespaces that are listed, and nothing that a shell would read', () => {
  const allowedNamespaces = parseAllowedNamespaces('a,\n b, $(reboot), a,');
  expect(commandToOpen('infra/data', { allowedNamespaces }, ['shop', 'b', ';x'])).toBe(
    'kubectl annotate --overwrite -n infra network-attachment-definitions data byway.dev/allowed-namespaces=a,b,shop',
  );
});
