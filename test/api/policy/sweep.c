// Tries many connections between network namespaces at once, as both client and server.
//
//   sweep < LINES
//     A line is "TCP|UDP|SCTP FROM-NETNS FROM-PORT ADDRESS PORT TO-NETNS TO-PORT": where to send, and where to listen.
//     Prints for each "allowed", "dropped", "unanswered" if only the reply was lost, or an error.
//
// One thread sends, and the kernel delivers as it does so. A busy machine therefore delays the sweep as a whole,
// rather than some answers past their time. SCTP is one INIT between raw sockets, as some kernels have no others.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX = 8192, QUIET_MS = 100, SCTP_INIT = 1 };

static struct connection {
  char from[64], to[64];
  int protocol, from_port, to_port;
  struct addrinfo *target;
  const char *outcome;
} connections[MAX];
static uint32_t count;

// Listeners come first. Each socket has the connection for which it was opened.
static struct pollfd sockets[2 * MAX];
static struct connection *owners[2 * MAX];
static int listener_count, socket_count;

struct sctp_init {
  uint16_t from_port, to_port;
  uint32_t verification_tag, checksum;
  uint8_t type, flags;
  uint16_t length;
  uint32_t initiate_tag, window;
  uint16_t streams_out, streams_in;
  uint32_t index;  // The first sequence number, which may be anything.
};

static int open_socket(struct connection *owner, const char *netns, int port) {
  int on = 1, family = owner->target->ai_family, protocol = owner->protocol, handle = open(netns, O_RDONLY);
  if (handle < 0 || setns(handle, CLONE_NEWNET) < 0) err(2, "enter %s", netns);
  close(handle);
  int type = protocol == IPPROTO_TCP ? SOCK_STREAM : protocol == IPPROTO_UDP ? SOCK_DGRAM : SOCK_RAW;
  int fd = socket(family, type | SOCK_NONBLOCK, protocol);
  if (fd < 0) err(2, "open a socket in %s", netns);
  if (type == SOCK_RAW) return fd;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
  if (family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  // Both families have the port in the same place, and zeros for any address.
  struct sockaddr_in6 any = {.sin6_family = family, .sin6_port = htons(port)};
  if (bind(fd, (struct sockaddr *)&any, sizeof any) < 0) err(2, "bind port %d in %s", port, netns);
  return fd;
}

static void watch(struct connection *owner, int fd, short events) {
  owners[socket_count] = owner;
  sockets[socket_count++] = (struct pollfd){.fd = fd, .events = events};
}

static void listen_for(struct connection *wanted) {
  for (int i = 0; i < listener_count; i++) {
    struct connection *other = owners[i];
    if (!strcmp(other->to, wanted->to) && other->protocol == wanted->protocol &&
        other->target->ai_family == wanted->target->ai_family &&
        (other->to_port == wanted->to_port || wanted->protocol == IPPROTO_SCTP))
      return;
  }
  int fd = open_socket(wanted, wanted->to, wanted->to_port);
  if (wanted->protocol == IPPROTO_TCP && listen(fd, SOMAXCONN) < 0) err(2, "listen in %s", wanted->to);
  // The kernel completes a handshake by itself.
  watch(wanted, fd, wanted->protocol == IPPROTO_TCP ? 0 : POLLIN);
  listener_count++;
}

static uint32_t crc32c(const uint8_t *bytes, size_t length) {
  uint32_t crc = ~0u;
  while (length--) {
    crc ^= *bytes++;
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc;
}

static int send_init(int fd, struct connection *connection) {
  struct sockaddr_in6 to = {0};
  memcpy(&to, connection->target->ai_addr, connection->target->ai_addrlen);
  struct sctp_init init = {
      .from_port = htons(connection->from_port), .to_port = to.sin6_port, .type = SCTP_INIT,
      .length = htons(20), .initiate_tag = 1, .window = htonl(0xffff), .streams_out = htons(1),
      .streams_in = htons(1), .index = connection - connections};
  init.checksum = htole32(crc32c((uint8_t *)&init, sizeof init));
  to.sin6_port = 0;
  return sendto(fd, &init, sizeof init, 0, (struct sockaddr *)&to, sizeof to);
}

static void start(uint32_t index) {
  struct connection *connection = &connections[index];
  int result, fd = open_socket(connection, connection->from, connection->from_port);
  if (connection->protocol == IPPROTO_SCTP) result = send_init(fd, connection);
  else result = connect(fd, connection->target->ai_addr, connection->target->ai_addrlen);
  if (result == 0 && connection->protocol == IPPROTO_UDP) result = send(fd, &index, sizeof index, 0);
  // EPERM is how a sender learns that its own rules dropped a datagram.
  if (result < 0 && errno != EINPROGRESS && errno != EPERM) connection->outcome = strerror(errno);
  else if (connection->protocol == IPPROTO_SCTP) close(fd);
  else watch(connection, fd, connection->protocol == IPPROTO_TCP ? POLLOUT : POLLIN);
}

static void receive(int fd, struct connection *owner) {
  uint8_t packet[256];
  struct sockaddr_in6 client;
  socklen_t size = sizeof client;
  struct sctp_init init;
  uint32_t index;
  for (ssize_t length; (length = recvfrom(fd, packet, sizeof packet, 0, (struct sockaddr *)&client, &size)) > 0;) {
    if (owner->protocol == IPPROTO_UDP) {
      memcpy(&index, packet, sizeof index);
      if (index < count) connections[index].outcome = "unanswered";
      sendto(fd, packet, length, 0, (struct sockaddr *)&client, size);
    } else if (length >= (ssize_t)sizeof init) {
      memcpy(&init, packet + length - sizeof init, sizeof init);  // IPv4's header comes with it.
      if (init.type == SCTP_INIT && init.index < count) connections[init.index].outcome = "allowed";
    }
  }
}

static void finish(struct pollfd *client, struct connection *owner) {
  int error = 0;
  getsockopt(client->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  owner->outcome = error ? strerror(error) : "allowed";
  client->fd = -1;  // It stays open until the exit.
}

static void read_connections(void) {
  char protocol[8], address[64], port[8];
  for (struct connection *next = connections;
       scanf("%7s %63s %d %63s %7s %63s %d", protocol, next->from, &next->from_port, address, port, next->to,
             &next->to_port) == 7;
       next++) {
    if (++count == MAX) errx(2, "too many connections");
    next->protocol = !strcmp(protocol, "TCP") ? IPPROTO_TCP : !strcmp(protocol, "UDP") ? IPPROTO_UDP : IPPROTO_SCTP;
    next->outcome = "dropped";
    if (getaddrinfo(address, port, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &next->target))
      errx(2, "%s is not an address", address);
  }
}

int main(void) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
  read_connections();
  for (uint32_t i = 0; i < count; i++) listen_for(&connections[i]);
  for (uint32_t i = 0; i < count; i++) start(i);
  while (poll(sockets, socket_count, QUIET_MS) > 0) {
    for (int i = 0; i < socket_count; i++) {
      if (!sockets[i].revents) continue;
      if (i < listener_count) receive(sockets[i].fd, owners[i]);
      else finish(&sockets[i], owners[i]);
    }
  }
  for (uint32_t i = 0; i < count; i++) puts(connections[i].outcome);
}
