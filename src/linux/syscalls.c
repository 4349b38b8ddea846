// The system calls that Node lacks, or offers only through modules that are slow to load: one function each.
// Each returns its result, or a negated errno.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <node_api.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_INTEGERS 5
#define CHILD_DESCRIPTORS 4

struct arguments {
  int32_t integer[MAX_INTEGERS];
  void *bytes;
  size_t length;
};

// N-API alone would make 0 of NaN, which is a descriptor, and to kill() the whole process group.
static bool read_integer(napi_env env, napi_value value, int32_t *out) {
  double exact;
  return napi_get_value_double(env, value, &exact) == napi_ok && napi_get_value_int32(env, value, out) == napi_ok &&
         *out == exact;
}

// Reads `integers` numbers and then, if asked to, one Buffer. Throws a TypeError on anything else.
static bool read_arguments(napi_env env, napi_callback_info info, size_t integers, bool buffer,
                           struct arguments *out) {
  napi_value values[MAX_INTEGERS + 1];
  size_t count = MAX_INTEGERS + 1;
  bool ok = napi_get_cb_info(env, info, &count, values, NULL, NULL) == napi_ok && count == integers + buffer;
  for (size_t i = 0; ok && i < integers; i++) ok = read_integer(env, values[i], &out->integer[i]);
  if (ok && buffer) {
    ok = napi_is_buffer(env, values[integers], &buffer) == napi_ok && buffer &&
         napi_get_buffer_info(env, values[integers], &out->bytes, &out->length) == napi_ok;
  }
  if (!ok) napi_throw_type_error(env, NULL, "wrong arguments for a system call");
  return ok;
}

static int fail(int error) {
  errno = error;
  return -1;
}

// Starts a program in a session of its own, with default signals and the first integers as its descriptors,
// less any that is negative.
// The buffer holds NUL-terminated strings: as many arguments as the last integer says, then the environment.
static int spawn(const struct arguments *a) {
  char *next = a->bytes;
  size_t strings = 0, argc = a->integer[CHILD_DESCRIPTORS];
  for (size_t i = 0; i < a->length; i++) strings += next[i] == '\0';
  if (argc < 1 || argc > strings) return fail(EINVAL);
  char **list = calloc(strings + 2, sizeof *list);
  if (list == NULL) return -1;
  for (size_t i = 0; i < strings; i++, next += strlen(next) + 1) list[i < argc ? i : i + 1] = next;

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &none);
  int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  for (int fd = 0; !error && fd < CHILD_DESCRIPTORS; fd++) {
    if (a->integer[fd] >= 0) error = posix_spawn_file_actions_adddup2(&actions, a->integer[fd], fd);
  }
  pid_t pid = 0;
  if (!error) error = posix_spawn(&pid, list[0], &actions, &attributes, list, list + argc + 1);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  free(list);
  return error ? fail(error) : pid;
}

static int attach_filter(const struct arguments *a) {
  struct sock_fprog program = {a->length / sizeof(struct sock_filter), a->bytes};
  return setsockopt(a->integer[0], SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

#define SYSCALL(name, integers, buffer, call)                           \
  static napi_value js_##name(napi_env env, napi_callback_info info) {  \
    struct arguments a = {0};                                           \
    napi_value value = NULL;                                            \
    if (!read_arguments(env, info, integers, buffer, &a)) return NULL;  \
    int64_t result = (call);                                            \
    napi_create_int64(env, result < 0 ? -errno : result, &value);       \
    return value;                                                       \
  }

SYSCALL(setns, 2, false, setns(a.integer[0], a.integer[1]))
SYSCALL(unshare, 1, false, unshare(a.integer[0]))
SYSCALL(flock, 2, false, flock(a.integer[0], a.integer[1]))
SYSCALL(socket, 3, false, socket(a.integer[0], a.integer[1], a.integer[2]))
SYSCALL(setsockopt, 4, false, setsockopt(a.integer[0], a.integer[1], a.integer[2], &a.integer[3], sizeof(int32_t)))
SYSCALL(getsockopt, 3, true, getsockopt(a.integer[0], a.integer[1], a.integer[2], a.bytes, &(socklen_t){a.length}))
SYSCALL(send, 2, true, send(a.integer[0], a.bytes, a.length, a.integer[1]))
SYSCALL(recv, 2, true, recv(a.integer[0], a.bytes, a.length, a.integer[1]))
SYSCALL(connect, 1, true, connect(a.integer[0], a.bytes, a.length))
SYSCALL(bind, 1, true, bind(a.integer[0], a.bytes, a.length))
SYSCALL(attach_filter, 1, true, attach_filter(&a))
SYSCALL(pipe2, 1, true, a.length < 2 * sizeof(int) ? fail(EFAULT) : pipe2(a.bytes, a.integer[0]))
SYSCALL(setfl, 2, false, fcntl(a.integer[0], F_SETFL, a.integer[1]))
SYSCALL(read, 1, true, read(a.integer[0], a.bytes, a.length))
SYSCALL(write, 1, true, write(a.integer[0], a.bytes, a.length))
SYSCALL(poll, 1, true, poll(a.bytes, a.length / sizeof(struct pollfd), a.integer[0]))
SYSCALL(spawn, 5, true, spawn(&a))
SYSCALL(waitpid, 2, true, a.length < sizeof(int) ? fail(EFAULT) : waitpid(a.integer[0], a.bytes, a.integer[1]))
SYSCALL(kill, 2, false, kill(a.integer[0], a.integer[1]))

#define EXPORT(name) {#name, NULL, js_##name, NULL, NULL, NULL, napi_enumerable, NULL}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      EXPORT(setns),      EXPORT(flock), EXPORT(socket),  EXPORT(setsockopt),
      EXPORT(getsockopt), EXPORT(send),  EXPORT(recv),    EXPORT(connect),
      EXPORT(pipe2),      EXPORT(setfl), EXPORT(read),    EXPORT(write),
      EXPORT(poll),       EXPORT(spawn), EXPORT(waitpid), EXPORT(kill),
      EXPORT(unshare),    EXPORT(bind),  EXPORT(attach_filter),
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  return exports;
}
