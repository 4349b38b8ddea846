// Many connections that stay open, and a server for them.
//
//   connections-tool.js serve PORT NAME
//     Answers each line and each datagram with "NAME CLIENT-ADDRESS". After the line "push" it speaks unasked.
//     Both end with their standard input.
//   connections-tool.js hold GROUPS
//     Opens each group's connections, and prints a report. For each line of standard input it waits, as many
//     milliseconds as the line says at most, until each connection has heard from its server, and prints another.
const dgram = require('node:dgram');
const net = require('node:net');
const { createInterface } = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');

const INTERVAL_MS = 100;
const OPENING_MS = 30_000;

function serve(port, name) {
  const answer = (address = '') => `${name} ${address.replace(/^::ffff:/, '')}\n`;
  const pushed = new Set();
  setInterval(() => pushed.forEach((socket) => socket.write(answer(socket.remoteAddress))), INTERVAL_MS);
  const udp = dgram.createSocket({ type: 'udp6', recvBufferSize: 1 << 22 }).bind(port);
  udp.on('message', (_, from) => udp.send(answer(from.address), from.port, from.address));
  const accept = (socket) =>
    socket
      .on('data', (data) =>
        `${data}` === 'push\n' ? pushed.add(socket) : socket.write(answer(socket.remoteAddress)),
      )
      .on('error', () => {})
      .on('close', () => pushed.delete(socket));
  net.createServer({ noDelay: true }, accept).listen({ port, backlog: 4096 }, () => console.log('listening'));
  process.stdin.resume().on('end', () => process.exit(0));
}

/** A TCP connection is `busy`, `idle`, or `pushed`: only its server speaks. A `udp` flow is busy. */
function open({ address, port, kind }) {
  const isUdp = kind === 'udp';
  const socket = isUdp
    ? dgram.createSocket(net.isIPv6(address) ? 'udp6' : 'udp4')
    : net.connect({ host: address, port, noDelay: true });
  const held = { kind, answers: new Set(), heardMs: 0, longestPauseMs: 0, isOpen: false };
  held.ask = () => {
    if (!held.isOpen || kind === 'pushed') return;
    if (isUdp) socket.send('?');
    else if (!held.isWaiting) socket.write('?\n');
    held.isWaiting = true;
  };
  if (isUdp) socket.connect(port, address);
  socket
    .on('connect', () => {
      held.isOpen = true;
      if (kind === 'pushed') socket.write('push\n');
    })
    .on(isUdp ? 'message' : 'data', (data) => {
      const nowMs = performance.now();
      if (held.heardMs > 0 && kind !== 'idle')
        held.longestPauseMs = Math.max(held.longestPauseMs, nowMs - held.heardMs);
      Object.assign(held, { heardMs: nowMs, isWaiting: false });
      const whole = /^\S+ \S+(?=\n)/.exec(`${data}`);
      if (whole && !held.isCut) held.answers.add(whole[0]);
      held.isCut = !`${data}`.endsWith('\n');
    })
    .on('error', ({ code }) => isUdp || (held.failure = code))
    .on('close', () => (held.failure ??= 'closed'));
  return held;
}

async function hold(groups) {
  const all = groups.map(() => []);
  setInterval(() => all.flat().forEach((held) => held.kind === 'idle' || held.ask()), INTERVAL_MS);
  for (const [index, group] of groups.entries()) {
    for (let count = 0; count < group.count; count++)
      if (all[index].push(open(group)) % 50 === 0) await sleep(10);
  }
  const check = async (patienceMs) => {
    const beganMs = performance.now();
    const isSilent = (held) =>
      !held.failure && held.heardMs < beganMs + (held.kind === 'idle' ? 0 : INTERVAL_MS);
    while (all.flat().some(isSilent) && performance.now() < beganMs + patienceMs) {
      for (const held of all.flat()) if (held.kind === 'idle' && isSilent(held)) held.ask();
      await sleep(20);
    }
    const reports = all.map((list) => ({
      lost: list.flatMap(
        (held) => held.failure ?? (isSilent(held) ? 'silent' : held.answers.size > 1 ? 'moved' : []),
      ),
      answers: [...new Set(list.flatMap(({ answers }) => [...answers]))].sort(),
      longestPauseMs: Math.max(...list.map(({ longestPauseMs }) => longestPauseMs)),
    }));
    for (const held of all.flat()) held.longestPauseMs = 0;
    console.log(JSON.stringify(reports));
  };
  await check(OPENING_MS);
  for await (const line of createInterface(process.stdin)) await check(Number(line));
  process.exit(0);
}

const [verb, ...args] = process.argv.slice(2);
if (verb === 'serve') serve(Number(args[0]), args[1]);
else hold(JSON.parse(args[0]));
