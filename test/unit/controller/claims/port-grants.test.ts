import { grantPorts } from '../../../../src/controller/claims/port-grants';

/** From `name:80,53/UDP`. */
function request(text) {
  const [name, list] = text.split(':');
  const service = { namespace: 'n', name, uid: name };
  const ports = list.split(',').map((each) => each.split('/'));
  return {
    service,
    ports: ports.map(([port, protocol = 'TCP']) => ({ port: Number(port), protocol, service })),
  };
}

test.each([
  ['the older wins a free port', [], ['a:80', 'b:80'], 'a80', { b: 'PortConflict' }],
  ['the holder keeps its port from an older', ['b:80'], ['a:80,81', 'b:80'], 'b80', { a: 'PortConflict' }],
  [
    'a refused change leaves what it had',
    ['a:80', 'b:81'],
    ['a:80', 'b:80,81,82'],
    'a80 b81',
    { b: 'PortConflict' },
  ],
  ['two can swap', ['a:80', 'b:81'], ['a:81', 'b:80'], 'b80 a81', {}],
  ['protocols are apart', [], ['a:53', 'b:53/UDP'], 'a53 b53', {}],
  [
    'too many hurt only the one that asks',
    ['a:80'],
    ['a:80', 'b:1,2,3,4', 'c:5'],
    'c5 a80',
    { b: 'TooManyPorts' },
  ],
])('%s', (_story, present, portRequests, expected, reasons) => {
  const { ports, refused } = grantPorts(
    { ports: present.flatMap((each) => request(each).ports) },
    portRequests.map(request),
    3,
  );
  expect(ports.map(({ service, port }) => service.name + port).join(' ')).toBe(expected);
  expect(
    Object.fromEntries([...refused].map(([{ service }, problem]) => [service.name, problem.reason])),
  ).toEqual(reasons);
});
