// A kubelet device plugin. Usage: node device-plugin.js RESOURCE DEVICE...
// It offers these devices, and writes an NPWG device information file for each.
const { mkdirSync, rmSync, writeFileSync } = require('node:fs');
const http2 = require('node:http2');
const net = require('node:net');

const SOCKETS = '/var/lib/kubelet/device-plugins';
const ENDPOINT = 'byway-test.sock';
const INFO = '/var/run/k8s.cni.cncf.io/devinfo/dp';
const GRPC = { 'content-type': 'application/grpc' };
const [resource, ...devices] = process.argv.slice(2);

/** A protobuf string or message field of under 128 bytes. */
function field(number, ...parts) {
  const value = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([(number << 3) | 2, value.length]), value]);
}

function frame(...fields) {
  const message = Buffer.concat([Buffer.alloc(5), ...fields]);
  message.writeUInt32BE(message.length - 5, 1);
  return message;
}

function serve(request, response) {
  request.resume();
  response.writeHead(200, GRPC).addTrailers({ 'grpc-status': '0' });
  if (request.url.endsWith('/ListAndWatch')) {
    response.write(frame(...devices.map((id) => field(1, field(1, id), field(2, 'Healthy')))));
  } else {
    // The kubelet allocates for one container at a time, and that needs no mount or variable.
    response.end(request.url.endsWith('/Allocate') ? frame(field(1)) : frame());
  }
}

function register() {
  const session = http2.connect('http://localhost', {
    createConnection: () => net.connect(`${SOCKETS}/kubelet.sock`),
  });
  session
    .request({ ':method': 'POST', ':path': '/v1beta1.Registration/Register', te: 'trailers', ...GRPC })
    .on('close', () => session.close())
    .end(frame(field(1, 'v1beta1'), field(2, ENDPOINT), field(3, resource)))
    .resume();
}

mkdirSync(INFO, { recursive: true });
for (const id of devices) {
  const info = { type: 'pci', version: '1.1.0', pci: { 'pci-address': id } };
  writeFileSync(`${INFO}/${resource.replaceAll('/', '-')}-${id}-device.json`, JSON.stringify(info));
}
rmSync(`${SOCKETS}/${ENDPOINT}`, { force: true });
http2.createServer(serve).listen(`${SOCKETS}/${ENDPOINT}`, register);
