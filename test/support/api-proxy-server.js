// Runs inside a lab's network: a proxy on loopback before the API server. `PUT /fault` says what it answers itself.
const { readFileSync } = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const { json } = require('node:stream/consumers');

const [port, upstream, ...files] = process.argv.slice(2);
const [ca, cert, key] = files.map((file) => readFileSync(file));
const agent = new https.Agent({ ca, cert, key, keepAlive: true });
const open = new Map();
let fault = {};
let hits = 0;

const matches = (request) =>
  fault.on !== undefined && new RegExp(fault.on).test(`${request.method} ${request.url}`);

async function setFault(request, response) {
  [fault, hits] = [await json(request), 0];
  for (const [answer, asked] of open) if (matches(asked)) answer.destroy();
  response.end();
}

http
  .createServer((request, response) => {
    if (request.url === '/fault')
      return request.method === 'PUT' ? setFault(request, response) : response.end(`${hits}`);
    if (matches(request)) {
      hits++;
      return fault.status && response.writeHead(fault.status).end(fault.body);
    }
    const { method, headers } = request;
    const forwarded = https.request(
      upstream + request.url,
      { method, headers: { ...headers, host: new URL(upstream).host }, agent },
      (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.pipe(response);
      },
    );
    open.set(response, request);
    response.on('close', () => open.delete(response) && !response.writableFinished && forwarded.destroy());
    request.pipe(forwarded.on('error', () => response.destroy()));
  })
  .listen(Number(port), '127.0.0.1');
