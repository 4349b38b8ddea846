import { connect, type IncomingHttpHeaders } from 'node:http2';
import { createConnection } from 'node:net';
import { bytesFields, textField } from './protobuf';

/** Field numbers of the kubelet's pod-resources API, v1. */
const ListResponse = { Pods: 1 };
const PodResources = { Name: 1, Namespace: 2, Containers: 3 };
const ContainerResources = { Devices: 2 };
const ContainerDevices = { ResourceName: 1, DeviceIds: 2 };

const GRPC_HEADER_BYTES = 5;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;
const TIMEOUT_SECONDS = 10;

/** The IDs of the devices that the kubelet gave a pod, by resource name. */
export async function podDevices(
  socketPath: string,
  pod: { readonly namespace: string; readonly name: string },
): Promise<Map<string, string[]>> {
  // `Get` would be cheaper, but needs a feature gate before Kubernetes 1.34.
  const list = await callWithoutArguments(socketPath, '/v1.PodResourcesLister/List');
  const containers = bytesFields(list, ListResponse.Pods)
    .filter((entry) => textField(entry, PodResources.Name) === pod.name)
    .filter((entry) => textField(entry, PodResources.Namespace) === pod.namespace)
    .flatMap((entry) => bytesFields(entry, PodResources.Containers));
  const devices = new Map<string, string[]>();
  for (const container of containers) {
    const owned = bytesFields(container, ContainerResources.Devices).flatMap((group) => {
      const resource = textField(group, ContainerDevices.ResourceName);
      return bytesFields(group, ContainerDevices.DeviceIds).map((id) => ({ resource, id: id.toString() }));
    });
    // The kubelet's order changes from call to call.
    for (const { resource, id } of owned.sort((a, b) => (a.id < b.id ? -1 : 1))) {
      devices.set(resource, [...new Set(devices.get(resource)).add(id)]);
    }
  }
  return devices;
}

/** One unary gRPC call with an empty request. A gRPC library would outweigh the rest of the plugin. */
async function callWithoutArguments(socketPath: string, method: string): Promise<Buffer> {
  const socket = createConnection(socketPath);
  const session = connect('http://localhost', { createConnection: () => socket });
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      timer = setTimeout(
        () => reject(new Error(`no answer in ${TIMEOUT_SECONDS} s`)),
        TIMEOUT_SECONDS * 1000,
      );
      const chunks: Buffer[] = [];
      let size = 0;
      let headers: IncomingHttpHeaders = {};
      const keep = (more: IncomingHttpHeaders): void => void (headers = { ...headers, ...more });
      session.on('error', reject);
      session
        .request({ ':method': 'POST', ':path': method, 'content-type': 'application/grpc', te: 'trailers' })
        .on('error', reject)
        .on('response', keep)
        .on('trailers', keep)
        .on('data', (chunk: Buffer) => {
          size += chunk.length;
          if (size > MAX_RESPONSE_BYTES) reject(new Error(`the answer exceeds ${MAX_RESPONSE_BYTES} bytes`));
          else chunks.push(chunk);
        })
        .on('close', () => {
          const { 'grpc-status': status = 'missing', 'grpc-message': message = 'no message' } = headers;
          if (status === '0') resolve(Buffer.concat(chunks).subarray(GRPC_HEADER_BYTES));
          else reject(new Error(`gRPC status ${String(status)}: ${String(message)}`));
        })
        .end(Buffer.alloc(GRPC_HEADER_BYTES));
    });
  } finally {
    clearTimeout(timer);
    session.destroy();
  }
}
