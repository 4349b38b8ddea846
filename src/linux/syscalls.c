// The system calls that Node lacks, one function each. Each returns its result, or a negated errno.
#define _GNU_SOURCE
#include <errno.h>
#include <node_api.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/socket.h>

#define MAX_INTEGERS 4

struct arguments {
  int32_t integer[MAX_INTEGERS];
  void *bytes;
  size_t length;
};

// Reads `integers` numbers and then, if asked to, one Buffer. Throws a TypeError on anything else.
static bool read_arguments(napi_env env, napi_callback_info info, size_t integers, bool buffer,
                           struct arguments *out) {
  napi_value values[MAX_INTEGERS + 1];
  size_t count = MAX_INTEGERS + 1;
  bool ok = napi_get_cb_info(env, info, &count, values, NULL, NULL) == napi_ok && count == integers + buffer;
  for (size_t i = 0; ok && i < integers; i++) ok = napi_get_value_int32(env, values[i], &out->integer[i]) == napi_ok;
  if (ok && buffer) {
    ok = napi_is_buffer(env, values[integers], &buffer) == napi_ok && buffer &&
         napi_get_buffer_info(env, values[integers], &out->bytes, &out->length) == napi_ok;
  }
  if (!ok) napi_throw_type_error(env, NULL, "wrong arguments for a system call");
  return ok;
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
SYSCALL(flock, 2, false, flock(a.integer[0], a.integer[1]))
SYSCALL(socket, 3, false, socket(a.integer[0], a.integer[1], a.integer[2]))
SYSCALL(setsockopt, 4, false, setsockopt(a.integer[0], a.integer[1], a.integer[2], &a.integer[3], sizeof(int32_t)))
SYSCALL(getsockopt, 3, true, getsockopt(a.integer[0], a.integer[1], a.integer[2], a.bytes, &(socklen_t){a.length}))
SYSCALL(send, 2, true, send(a.integer[0], a.bytes, a.length, a.integer[1]))
SYSCALL(recv, 2, true, recv(a.integer[0], a.bytes, a.length, a.integer[1]))

#define EXPORT(name) {#name, NULL, js_##name, NULL, NULL, NULL, napi_enumerable, NULL}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      EXPORT(setns),      EXPORT(flock), EXPORT(socket), EXPORT(setsockopt),
      EXPORT(getsockopt), EXPORT(send),  EXPORT(recv),
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  return exports;
}
