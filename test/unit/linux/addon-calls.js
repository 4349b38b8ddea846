// The addon's tests, which addon.test.ts runs in a sanitized process: node addon-calls.js ADDON
// They need no root, and signal only their own children.
const assert = require('node:assert/strict');
const { closeSync, openSync } = require('node:fs');
const { errno } = require('node:os').constants;
const { test } = require('node:test');

const addon = require(process.argv[2]);

const [AF_NETLINK, SOCK_RAW, SOCK_NONBLOCK, MSG_TRUNC] = [16, 3, 0o4000, 0x20];
const [AF_UNIX, SOCK_STREAM, POLLIN, SIGKILL] = [1, 1, 1, 9];
const [SOL_SOCKET, SO_TYPE, SO_KEEPALIVE] = [1, 3, 9];
const [LOCK_EX, LOCK_NB, LOCK_UN, CLONE_NEWNET] = [2, 4, 8, 0x40000000];
/** NLMSG_NOOP with NLM_F_REQUEST and NLM_F_ACK, which the kernel answers with 36 bytes. */
const NOOP = Buffer.from('10000000010005000000000000000000', 'hex');
const ANSWER_BYTES = 36;

const NO_PID = 2 ** 31 - 1;

/** Each function's arguments, on a descriptor that is not open or a process that doesn't exist. */
const CALLS = {
  setns: [-1, 0],
  flock: [-1, LOCK_EX],
  socket: [-1, 0, 0],
  setsockopt: [-1, 0, 0, 0],
  getsockopt: [-1, 0, 0, Buffer.alloc(4)],
  send: [-1, 0, Buffer.alloc(4)],
  recv: [-1, 0, Buffer.alloc(4)],
  connect: [-1, Buffer.alloc(12)],
  pipe2: [-1, Buffer.alloc(8)],
  setfl: [-1, 0],
  read: [-1, Buffer.alloc(4)],
  write: [-1, Buffer.alloc(4)],
  poll: [0, Buffer.alloc(0)],
  spawn: [-1, -1, -1, -1, 1, Buffer.from('/absent\0')],
  waitpid: [NO_PID, 0, Buffer.alloc(4)],
  kill: [NO_PID, 0],
  unshare: [-1],
  bind: [-1, Buffer.alloc(20)],
  attach_filter: [-1, Buffer.alloc(8)],
};
const ERRORS = {
  socket: 'EAFNOSUPPORT',
  unshare: 'EINVAL',
  pipe2: 'EINVAL',
  spawn: 'ENOENT',
  waitpid: 'ECHILD',
  kill: 'ESRCH',
};

function closing(context, fd) {
  assert(fd >= 0);
  context.after(() => closeSync(fd));
  return fd;
}

const netlink = (context) => closing(context, addon.socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, 0));
const file = (context) => closing(context, openSync(process.argv[2]));

function pipe(context) {
  const fds = Buffer.allocUnsafeSlow(8);
  assert.equal(addon.pipe2(0, fds), 0);
  return [0, 4].map((offset) => closing(context, fds.readInt32LE(offset)));
}

/** In memory of its own, so that the sanitizer sees a read past its end. */
function exactly(text) {
  return Buffer.allocUnsafeSlow(text.length).fill(text);
}

function statusOf(pid) {
  const status = Buffer.allocUnsafeSlow(4);
  assert(pid > 0);
  assert.equal(addon.waitpid(pid, 0, status), pid);
  return status.readInt32LE();
}

function detached() {
  const buffer = Buffer.allocUnsafeSlow(64);
  structuredClone(buffer.buffer, { transfer: [buffer.buffer] });
  return buffer;
}

test('every function is covered here', () => assert.deepEqual(Object.keys(addon), Object.keys(CALLS)));

for (const [name, args] of Object.entries(CALLS)) {
  test(`${name} refuses too few, too many and wrongly typed arguments`, () => {
    const wrong = [undefined, null, '1', 1n, true, {}, [], Symbol(), new ArrayBuffer(4)];
    const lists = [
      ...args.map((_, length) => args.slice(0, length)),
      ...[1, 2, 50].map((extra) => [...args, ...Array(extra).fill(0)]),
      ...args.flatMap((right, index) =>
        [...wrong, Buffer.isBuffer(right) ? 1 : Buffer.alloc(4)].map((value) => args.with(index, value)),
      ),
    ];
    for (const list of lists) assert.throws(() => addon[name](...list), TypeError);
  });

  // poll reports a bad descriptor in that descriptor's entry.
  if (name !== 'poll') {
    test(`${name} returns a negated errno`, () => {
      assert.equal(addon[name](...args), -errno[ERRORS[name] ?? 'EBADF']);
    });
  }

  test(`${name} refuses a number that would wrap or round to another descriptor`, () => {
    for (const number of [NaN, Infinity, 0.5, 2 ** 32, -(2 ** 31) - 1]) {
      assert.throws(() => addon[name](...args.with(0, number)), TypeError);
    }
  });
}

test('a file is neither a socket nor a namespace', (context) => {
  const fd = file(context);
  for (const name of ['setsockopt', 'getsockopt', 'send', 'recv', 'connect', 'bind', 'attach_filter']) {
    assert.equal(addon[name](...CALLS[name].with(0, fd)), -errno.ENOTSOCK);
  }
  assert.equal(addon.setns(fd, CLONE_NEWNET), -errno.EINVAL);
});

test('a lock excludes another until it is released', (context) => {
  const [first, second] = [file(context), file(context)];
  assert.equal(addon.flock(first, LOCK_EX), 0);
  assert.equal(addon.flock(second, LOCK_EX | LOCK_NB), -errno.EAGAIN);
  assert.equal(addon.flock(first, LOCK_UN), 0);
  assert.equal(addon.flock(second, LOCK_EX | LOCK_NB), 0);
  assert.equal(addon.flock(second, 0), -errno.EINVAL);
});

test('an option that is set reads back, and an unknown one fails', (context) => {
  const [fd, value] = [netlink(context), Buffer.alloc(4)];
  assert.equal(addon.setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, 1), 0);
  assert.equal(addon.getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, value), 0);
  assert.equal(value.readInt32LE(), 1);
  assert.equal(addon.setsockopt(fd, SOL_SOCKET, 9999, 1), -errno.ENOPROTOOPT);
  assert.equal(addon.getsockopt(fd, SOL_SOCKET, 9999, value), -errno.ENOPROTOOPT);
});

test('nothing is written outside a view of a larger buffer', (context) => {
  const [fd, whole] = [netlink(context), Buffer.alloc(8, 0xee)];
  assert.equal(addon.getsockopt(fd, SOL_SOCKET, SO_TYPE, whole.subarray(1, 2)), 0);
  assert.equal(addon.send(fd, 0, NOOP), NOOP.length);
  assert.equal(addon.recv(fd, 0, whole.subarray(4, 6)), 2);
  assert.equal(whole.toString('hex'), 'ee03eeee2400eeee');
});

test('an answer is received once, and MSG_TRUNC gives its whole length', (context) => {
  const fd = netlink(context);
  for (const [flags, bytes] of [
    [0, ANSWER_BYTES],
    [MSG_TRUNC, 1],
  ]) {
    addon.send(fd, 0, NOOP);
    assert.equal(addon.recv(fd, flags, Buffer.allocUnsafeSlow(bytes)), ANSWER_BYTES);
    assert.equal(addon.recv(fd, 0, Buffer.alloc(1)), -errno.EAGAIN);
  }
});

test('a datagram larger than the send buffer fails', (context) => {
  assert.equal(addon.send(netlink(context), 0, Buffer.alloc(2 ** 26)), -errno.EMSGSIZE);
});

test('poll reports what is readable, and ignores the part of an entry', (context) => {
  const [near, far] = pipe(context);
  const entries = Buffer.allocUnsafeSlow(8 + 7).fill(0);
  entries.writeInt32LE(near);
  entries.writeInt16LE(POLLIN, 4);
  assert.equal(addon.poll(0, entries), 0);
  addon.write(far, NOOP);
  assert.equal(addon.poll(0, entries), 1);
  assert.equal(entries.readInt16LE(6), POLLIN);
});

test('a buffer too short for a result is refused', () => {
  assert.equal(addon.pipe2(0, Buffer.allocUnsafeSlow(7)), -errno.EFAULT);
  assert.equal(addon.waitpid(NO_PID, 0, Buffer.allocUnsafeSlow(3)), -errno.EFAULT);
});

test('connect takes only an address of the right size', (context) => {
  const fd = closing(context, addon.socket(AF_UNIX, SOCK_STREAM, 0));
  assert.equal(addon.connect(fd, exactly('\x01\0/absent')), -errno.ENOENT);
  assert.equal(addon.connect(fd, Buffer.alloc(1000)), -errno.EINVAL);
});

test('a filter discards messages, and the part of an instruction is ignored', (context) => {
  const fd = netlink(context);
  assert.equal(addon.attach_filter(fd, exactly('\x06\0\0')), -errno.EINVAL);
  assert.equal(addon.attach_filter(fd, exactly('\x06\0\0\0\0\0\0\0\x06')), 0);
  addon.send(fd, 0, NOOP);
  assert.equal(addon.recv(fd, 0, Buffer.alloc(1)), -errno.EAGAIN);
});

test('a child gets its arguments, environment and descriptors, and no unfinished string', (context) => {
  const [[near, far], answer] = [pipe(context), Buffer.alloc(64)];
  const strings = exactly('/bin/sh\0-c\0printf "$0 $A $B" >&3; exit 7\0\0A=1\0B=2');
  assert.equal(statusOf(addon.spawn(-1, -1, -1, far, 4, strings)), 7 << 8);
  assert.equal(answer.toString('utf8', 0, addon.read(near, answer)), ' 1 ');
});

test('a child can be killed', (context) => {
  const pid = addon.spawn(pipe(context)[0], -1, -1, -1, 3, exactly('/bin/sh\0-c\0read line\0'));
  assert(pid > 0);
  assert.equal(addon.kill(pid, 9999), -errno.EINVAL);
  assert.equal(addon.kill(pid, SIGKILL), 0);
  assert.equal(statusOf(pid), SIGKILL);
});

test('spawn refuses a wrong count, a closed descriptor and a file that is no program', () => {
  for (const count of [-1, 0, 2])
    assert.equal(addon.spawn(-1, -1, -1, -1, count, exactly('/bin/sh\0')), -errno.EINVAL);
  assert.equal(addon.spawn(-1, -1, -1, -1, 1, exactly('/bin/sh')), -errno.EINVAL);
  assert.equal(addon.spawn(999, -1, -1, -1, 1, exactly('/bin/sh\0')), -errno.EBADF);
  assert.equal(addon.spawn(-1, -1, -1, -1, 1, exactly('/\0')), -errno.EACCES);
});

for (const [kind, make] of Object.entries({ empty: () => Buffer.alloc(0), detached })) {
  test(`a buffer that is ${kind} holds no bytes`, (context) => {
    const fd = netlink(context);
    assert.equal(addon.getsockopt(fd, SOL_SOCKET, SO_TYPE, make()), 0);
    // Linux refuses an empty netlink message from 5.16 on.
    assert([0, -errno.ENODATA].includes(addon.send(fd, 0, make())));
    addon.send(fd, 0, NOOP);
    assert.equal(addon.recv(fd, 0, make()), 0);
    assert.equal(addon.connect(fd, make()), -errno.EINVAL);
    assert.equal(addon.poll(0, make()), 0);
    assert.equal(addon.spawn(-1, -1, -1, -1, 1, make()), -errno.EINVAL);
    assert.equal(addon.pipe2(0, make()), -errno.EFAULT);
    assert.equal(addon.waitpid(NO_PID, 0, make()), -errno.EFAULT);
  });
}
