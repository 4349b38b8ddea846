import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import net from 'node:net';
import { pipeline } from 'node:stream';
import tls from 'node:tls';

/**
 * A proxy on loopback that notes what it is asked for, and connects to `port` of 127.0.0.1 whatever that is.
 * `scheme` is http, socks5, or https with a `certificate`.
 */
export async function startForwardProxy(port, scheme = 'http', certificate?) {
  const asked = [];
  const sockets = new Set();
  const join = (client) => pipeline(client, net.connect(port, '127.0.0.1'), client, () => {});
  const note = ({ url, headers }) => {
    const encoded = headers['proxy-authorization']?.replace('Basic ', '');
    asked.push({ target: url, credentials: encoded && Buffer.from(encoded, 'base64').toString() });
  };

  const http = createServer((request, response) => {
    note(request);
    const { pathname: path } = new URL(request.url);
    const options = { host: '127.0.0.1', port, path, headers: request.headers };
    forward(options, (answer) => answer.pipe(response.writeHead(answer.statusCode)))
      .on('error', () => response.destroy())
      .end();
  }).on('connect', (request, client) => {
    note(request);
    client.write(`HTTP/1.1 ${proxy.status} Whatever\r\n\r\n`);
    join(client);
  });

  /** RFC 1928 and 1929, for a client that has a password and gives a name. */
  async function socks(client) {
    const exchange = async (reply) => {
      const [message] = await once(client, 'data');
      client.write(Buffer.from(reply));
      return message;
    };
    const textAt = (message, at) => message.toString('utf8', at + 1, at + 1 + message[at]);
    await exchange([5, 2]);
    const login = await exchange([1, proxy.status === 200 ? 0 : 1]);
    const request = await exchange([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    asked.push({
      target: `${textAt(request, 4)}:${request.readUInt16BE(request.length - 2)}`,
      credentials: `${textAt(login, 1)}:${textAt(login, 2 + login[1])}`,
    });
    join(client);
  }

  function accept(client) {
    sockets.add(client.on('error', () => {}));
    if (proxy.isSilent) client.resume();
    else if (scheme === 'socks5') socks(client).catch(() => client.destroy());
    else http.emit('connection', client);
  }
  const server = scheme === 'https' ? tls.createServer(certificate, accept) : net.createServer(accept);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  const proxy = {
    host,
    url: `${scheme}://${host}`,
    server,
    asked,
    /** Its answer to a request for a tunnel. */
    status: 200,
    isSilent: false,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}
