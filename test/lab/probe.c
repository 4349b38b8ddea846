// A server that says who reached it and where, and a client that never retries.
//
//   probe serve [PORT | sctp:PORT]...
//     Answers each TCP or SCTP read and UDP datagram with "CLIENT-ADDRESS OWN-ADDRESS OWN-PORT HOSTNAME".
//   probe ask tcp|udp|sctp fresh|held ADDRESS PORT COUNT INTERVAL-MS TIMEOUT-MS
//     Asks COUNT times (0: until standard input closes), on a fresh socket each time or on a held one.
//     Prints "ok ANSWER" or "failed CAUSE" for each, and exits with 1 if any failed.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SOCKETS = 1000, LINE = 256 };

static struct pollfd sockets[MAX_SOCKETS];
static enum role { LISTENER, CONNECTION, DATAGRAMS } roles[MAX_SOCKETS];
static int socket_count;

static void watch(int fd, enum role role) {
  if (socket_count == MAX_SOCKETS) errx(2, "too many connections");
  roles[socket_count] = role;
  sockets[socket_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static const char *show(const struct in6_addr *address, char *text) {
  if (IN6_IS_ADDR_V4MAPPED(address)) return inet_ntop(AF_INET, &address->s6_addr[12], text, INET6_ADDRSTRLEN);
  return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

// Returns false when the other side has gone.
static bool answer(int fd, enum role role) {
  char line[LINE], hostname[65], client_text[INET6_ADDRSTRLEN], own_text[INET6_ADDRSTRLEN];
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
  struct sockaddr_in6 client, own;
  socklen_t size = sizeof own;
  struct iovec data = {line, sizeof line};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (role == DATAGRAMS) message = (struct msghdr){&client, size, &data, 1, control, sizeof control, 0};
  if (recvmsg(fd, &message, 0) <= 0) return false;

  getsockname(fd, (struct sockaddr *)&own, &size);
  if (role == DATAGRAMS) {
    // Sent back with the reply, this makes it come from the address that was asked.
    struct in6_pktinfo *arrival = (struct in6_pktinfo *)CMSG_DATA(CMSG_FIRSTHDR(&message));
    own.sin6_addr = arrival->ipi6_addr;
    arrival->ipi6_ifindex = 0;
  } else if (getpeername(fd, (struct sockaddr *)&client, &size) < 0) {
    return false;
  }
  gethostname(hostname, sizeof hostname);
  data.iov_len = snprintf(line, sizeof line, "%s %s %d %s", show(&client.sin6_addr, client_text),
                          show(&own.sin6_addr, own_text), ntohs(own.sin6_port), hostname);
  return sendmsg(fd, &message, MSG_NOSIGNAL) >= 0;
}

static int type_of(int protocol) { return protocol == IPPROTO_UDP ? SOCK_DGRAM : SOCK_STREAM; }

static int bound(int protocol, const char *port) {
  int on = 1, type = type_of(protocol), fd = socket(AF_INET6, type | SOCK_NONBLOCK, protocol);
  struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(atoi(port))};
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (type == SOCK_DGRAM) setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on);
  if (bind(fd, (struct sockaddr *)&any, sizeof any) < 0) err(2, "bind port %s", port);
  if (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0) err(2, "listen on port %s", port);
  return fd;
}

static void leave(int signal_number __attribute__((unused))) { _exit(0); }

static _Noreturn void serve(char **ports) {
  signal(SIGTERM, leave);  // A container's first process has no default handlers.
  for (; *ports; ports++) {
    if (!strncmp(*ports, "sctp:", 5)) {
      watch(bound(IPPROTO_SCTP, *ports + 5), LISTENER);
      continue;
    }
    watch(bound(IPPROTO_TCP, *ports), LISTENER);
    watch(bound(IPPROTO_UDP, *ports), DATAGRAMS);
  }
  for (;;) {
    poll(sockets, socket_count, -1);
    for (int i = socket_count - 1; i >= 0; i--) {
      if (!sockets[i].revents) continue;
      if (roles[i] == LISTENER) {
        int connection = accept(sockets[i].fd, NULL, NULL);
        if (connection >= 0) watch(connection, CONNECTION);
      } else if (!answer(sockets[i].fd, roles[i]) && roles[i] == CONNECTION) {
        close(sockets[i].fd);
        sockets[i] = sockets[--socket_count];
      }
    }
  }
}

static bool ready(int fd, short events, int timeout_ms) {
  errno = ETIMEDOUT;
  return poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms) > 0;
}

// Opens *fd unless it is open. On failure, errno says why.
static bool ask_once(int *fd, int protocol, const char *address, int port, int timeout_ms) {
  if (*fd < 0) {
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    bool is_v4 = inet_pton(AF_INET, address, &v4.sin_addr);
    if (!is_v4 && !inet_pton(AF_INET6, address, &v6.sin6_addr)) errx(2, "%s is not an address", address);
    *fd = socket(is_v4 ? AF_INET : AF_INET6, type_of(protocol) | SOCK_NONBLOCK, protocol);
    int result = is_v4 ? connect(*fd, (struct sockaddr *)&v4, sizeof v4) : connect(*fd, (struct sockaddr *)&v6, sizeof v6);
    if (result < 0 && (errno != EINPROGRESS || !ready(*fd, POLLOUT, timeout_ms))) return false;
  }
  if (send(*fd, "?", 1, MSG_NOSIGNAL) < 0 || !ready(*fd, POLLIN, timeout_ms)) return false;
  char line[LINE];
  errno = ECONNRESET;  // Stands for an orderly close as well.
  int length = recv(*fd, line, sizeof line, 0);
  if (length > 0) printf("ok %.*s\n", length, line);
  return length > 0;
}

static int ask(char **args) {
  int protocol = !strcmp(args[0], "udp") ? IPPROTO_UDP : !strcmp(args[0], "sctp") ? IPPROTO_SCTP : IPPROTO_TCP;
  int fd = -1, status = 0;
  int port = atoi(args[3]), count = atoi(args[4]), interval_ms = atoi(args[5]), timeout_ms = atoi(args[6]);
  setlinebuf(stdout);
  for (int asked = 1;; asked++) {
    bool answered = ask_once(&fd, protocol, args[2], port, timeout_ms);
    if (!answered) {
      printf("failed %s\n", strerror(errno));
      status = 1;
    }
    if (strcmp(args[1], "held") || (!answered && protocol != IPPROTO_UDP)) {
      close(fd);
      fd = -1;
    }
    if (asked == count || ready(count ? -1 : STDIN_FILENO, POLLIN, interval_ms)) return status;
  }
}

int main(int argc, char **argv) {
  if (argc >= 2 && !strcmp(argv[1], "serve")) serve(argv + 2);
  if (argc == 9 && !strcmp(argv[1], "ask")) return ask(argv + 2);
  errx(2, "usage: serve [[sctp:]PORT]... | ask tcp|udp|sctp fresh|held ADDRESS PORT COUNT INTERVAL-MS TIMEOUT-MS");
}
