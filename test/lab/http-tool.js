// Both ends of the requests that go through an Ingress. It runs until its standard input ends.
//
//   http-tool.js serve NAME       HTTP/1.1 and WebSocket on 9080, gRPC on 9081. Each answer describes its request.
//   http-tool.js load URL HOST    Requests over connections that are kept alive, without retries. Prints the tally.
//   http-tool.js poll             For each line "URL HOST" that it reads, asks until the answer is 200, and prints a line.
//   http-tool.js websocket URL HOST
//   http-tool.js grpc URL HOST
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const http = require('node:http');
const http2 = require('node:http2');
const { createInterface } = require('node:readline');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');

const WEBSOCKET_GUID = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const print = (value) => console.log(JSON.stringify(value));

async function serve(name) {
  const plain = http.createServer(({ socket, headers }, response) =>
    response.end(JSON.stringify({ name, address: socket.localAddress, client: headers['x-forwarded-for'] })),
  );
  plain.on('upgrade', ({ headers }, socket) => {
    const accept = createHash('sha1')
      .update(headers['sec-websocket-key'] + WEBSOCKET_GUID)
      .digest('base64');
    socket.write(
      `HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
    socket.on('error', () => socket.destroy()).pipe(socket);
  });
  const grpc = http2.createServer().on('stream', (stream) => {
    stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).pipe(stream);
  });
  await Promise.all(
    [plain.listen(9080, '0.0.0.0'), grpc.listen(9081, '0.0.0.0')].map((each) => once(each, 'listening')),
  );
  print('listening');
  await text(process.stdin);
}

async function load(url, host) {
  const agent = new http.Agent({ keepAlive: true });
  const tally = { answers: {}, failures: [] };
  const endsAtMs = Date.now() + 900_000;
  const ask = async () => {
    const [response] = await once(
      http.get(url, { agent, headers: { host }, signal: AbortSignal.timeout(10_000) }),
      'response',
    );
    const body = (await text(response)).trim();
    if (response.statusCode !== 200) throw new Error(`${response.statusCode} ${body}`);
    tally.answers[body] = (tally.answers[body] ?? 0) + 1;
  };
  const ended = text(process.stdin);
  print('started');
  await Promise.all(
    Array.from({ length: 4 }, async () => {
      while (!process.stdin.readableEnded && Date.now() < endsAtMs) {
        await ask().catch((error) => tally.failures.push(error.message));
        await sleep(20);
      }
    }),
  );
  await ended;
  print(tally);
}

async function poll() {
  const agent = new http.Agent({ keepAlive: true });
  for await (const line of createInterface(process.stdin)) {
    const [url, host] = line.split(' ');
    const signal = AbortSignal.timeout(60_000);
    const answers = () =>
      once(http.get(url, { agent, headers: { host } }), 'response').then(
        ([response]) => response.resume().statusCode === 200,
        () => false,
      );
    while (!(await answers())) await sleep(4, undefined, { signal });
    print('answers');
  }
}

async function websocket(url, host) {
  const headers = {
    host,
    upgrade: 'websocket',
    connection: 'Upgrade',
    'sec-websocket-key': 'MDEyMzQ1Njc4OWFiY2RlZg==',
  };
  const [response, socket] = await once(http.get(url, { headers }), 'upgrade');
  socket.write(Buffer.from([0x81, 2, ...Buffer.from('hi')]));
  print({ status: response.statusCode, echo: (await once(socket, 'data'))[0].subarray(2).toString() });
}

/** The second message goes only after the first one's answer, so a proxy that buffers would hang. */
async function grpc(url, host) {
  const session = http2.connect(url, { servername: host, rejectUnauthorized: false });
  const headers = { ':method': 'POST', ':path': '/echo.Echo/Chat', ':authority': host, te: 'trailers' };
  const stream = session.request({ ...headers, 'content-type': 'application/grpc' });
  const trailers = once(stream, 'trailers');
  const echoes = [];
  for (const message of ['one', 'two']) {
    stream.write(Buffer.from([0, 0, 0, 0, 3, ...Buffer.from(message)]));
    echoes.push((await once(stream, 'data'))[0].subarray(5).toString());
  }
  stream.end();
  print({ echoes, status: (await trailers)[0]['grpc-status'] });
}

const [command, ...args] = process.argv.slice(2);
const exitOnceWritten = () => process.stdout.write('', () => process.exit(0));
({ serve, load, poll, websocket, grpc })[command](...args).then(exitOnceWritten);
