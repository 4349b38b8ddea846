// What the tests of load balancers need besides `probe`.
//
//   net-tool who-has DEVICE ADDRESS
//     Asks by ARP or NDP, and prints the hardware address of each answer.
//   net-tool advertise DEVICE PREFIX PREFERRED-SECONDS
//     Sends one router advertisement of a /64 for SLAAC, without a default route.
//   net-tool sctp-serve PORT
//     Answers each INIT by hand, as the kernel may have no SCTP sockets.
//   net-tool sctp-ask ADDRESS PORT
//     Sends an INIT. Prints "ok CLIENT-ADDRESS HOSTNAME" as its server saw it.
//   net-tool throughput-serve PORT
//     Serves `throughput`.
//   net-tool throughput up|down ADDRESS PORT MS
//     Prints the bits per second that the receiving end got over TCP.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/icmp6.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ANSWER_MS = 300, SCTP_MS = 900, WARM_UP_MS = 400, INIT = 1, INIT_ACK = 2, TEXT = 128 };

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool readable_by(int fd, long deadline_ms) {
  long left_ms = deadline_ms - now_ms();
  return left_ms > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left_ms) > 0;
}

static int connected(const char *address, const char *port, int type, int protocol) {
  struct addrinfo *found;
  if (getaddrinfo(address, port, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found)) errx(2, "%s?", address);
  int fd = socket(found->ai_family, type, protocol);
  if (connect(fd, found->ai_addr, found->ai_addrlen) < 0) err(2, "connect to %s", address);
  return fd;
}

static void print_mac(const unsigned char *mac) {
  for (int i = 0; i < ETH_ALEN; i++) printf("%02x%c", mac[i], i == ETH_ALEN - 1 ? '\n' : ':');
}

// Also gives the link's own hardware address.
static int arp_socket(int link, struct sockaddr_ll *own) {
  *own = (struct sockaddr_ll){.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ARP), .sll_ifindex = link};
  int fd = socket(AF_PACKET, SOCK_DGRAM, own->sll_protocol);
  if (bind(fd, (struct sockaddr *)own, sizeof *own) < 0) err(2, "bind");
  getsockname(fd, (struct sockaddr *)own, &(socklen_t){sizeof *own});
  return fd;
}

// From 0.0.0.0, so that it changes nobody's cache.
static int who_has_ipv4(int link, struct in_addr target) {
  struct sockaddr_ll all;
  int fd = arp_socket(link, &all);
  unsigned char arp[28] = {0, 1, 8, 0, ETH_ALEN, 4, 0, 1};
  memcpy(arp + 8, all.sll_addr, ETH_ALEN);
  memcpy(arp + 24, &target, 4);
  memset(all.sll_addr, 0xff, ETH_ALEN);
  sendto(fd, arp, sizeof arp, 0, (struct sockaddr *)&all, sizeof all);
  for (long deadline_ms = now_ms() + ANSWER_MS; readable_by(fd, deadline_ms);) {
    if (recv(fd, arp, sizeof arp, 0) > 0 && arp[7] == 2 && !memcmp(arp + 14, &target, 4)) print_mac(arp + 8);
  }
  return 0;
}

static int who_has_ipv6(int link, struct in6_addr target) {
  int fd = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6);
  setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){255}, sizeof(int));
  struct sockaddr_in6 group = {.sin6_family = AF_INET6, .sin6_scope_id = link};
  inet_pton(AF_INET6, "ff02::1:ff00:0", &group.sin6_addr);
  memcpy(group.sin6_addr.s6_addr + 13, target.s6_addr + 13, 3);
  struct { struct nd_neighbor_solicit solicit; unsigned char option[2], mac[ETH_ALEN]; } question = {
      .solicit = {.nd_ns_hdr.icmp6_type = ND_NEIGHBOR_SOLICIT, .nd_ns_target = target},
      .option = {ND_OPT_SOURCE_LINKADDR, 1},
  };
  struct sockaddr_ll own;
  arp_socket(link, &own);
  memcpy(question.mac, own.sll_addr, ETH_ALEN);
  if (sendto(fd, &question, sizeof question, 0, (struct sockaddr *)&group, sizeof group) < 0) err(2, "solicit");
  struct { struct nd_neighbor_advert advert; unsigned char option[2], mac[ETH_ALEN]; } answer;
  for (long deadline_ms = now_ms() + ANSWER_MS; readable_by(fd, deadline_ms);) {
    if (recv(fd, &answer, sizeof answer, 0) != sizeof answer || answer.advert.nd_na_type != ND_NEIGHBOR_ADVERT) continue;
    bool solicited = answer.advert.nd_na_flags_reserved & ND_NA_FLAG_SOLICITED;
    if (solicited && !memcmp(&answer.advert.nd_na_target, &target, sizeof target)) print_mac(answer.mac);
  }
  return 0;
}

static int advertise(int link, struct in6_addr prefix, int preferred_seconds) {
  int fd = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6);
  setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){255}, sizeof(int));
  struct sockaddr_in6 all = {.sin6_family = AF_INET6, .sin6_scope_id = link};
  inet_pton(AF_INET6, "ff02::1", &all.sin6_addr);
  struct { struct nd_router_advert advert; struct nd_opt_prefix_info option; } message = {
      .advert.nd_ra_hdr.icmp6_type = ND_ROUTER_ADVERT,
      .option = {ND_OPT_PREFIX_INFORMATION, 4, 64, ND_OPT_PI_FLAG_ONLINK | ND_OPT_PI_FLAG_AUTO, htonl(3600),
                 htonl(preferred_seconds), 0, prefix},
  };
  if (sendto(fd, &message, sizeof message, 0, (struct sockaddr *)&all, sizeof all) < 0) err(2, "advertise");
  return 0;
}

// One chunk. The text stands where its parameters would.
struct sctp {
  uint16_t from, to;
  uint32_t tag, checksum;
  uint8_t type, flags;
  uint16_t length;
  uint32_t initiate_tag, rest[3];
  char text[TEXT];
};

static void sctp_send(int fd, struct sctp packet, const void *to, socklen_t size) {
  packet.length = htons(sizeof packet - 12);
  packet.initiate_tag = htonl(getpid());
  uint32_t crc = ~0u;
  for (size_t i = 0; i < sizeof packet; i++) {
    crc ^= ((unsigned char *)&packet)[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  packet.checksum = ~crc;
  if (sendto(fd, &packet, sizeof packet, 0, to, size) < 0) warn("send");
}

static bool sctp_receive(int fd, struct sctp *packet, struct sockaddr_storage *from, socklen_t *size) {
  unsigned char bytes[512];
  int length = recvfrom(fd, bytes, sizeof bytes, 0, (struct sockaddr *)from, size);
  // With IPv4 the IP header comes first.
  if (length >= (int)sizeof *packet) memcpy(packet, bytes + length - sizeof *packet, sizeof *packet);
  return length >= (int)sizeof *packet;
}

static _Noreturn void sctp_serve(int port) {
  int fd = socket(fork() ? AF_INET : AF_INET6, SOCK_RAW, IPPROTO_SCTP);
  for (;;) {
    struct sctp init;
    struct sockaddr_storage client;
    socklen_t size = sizeof client;
    if (!sctp_receive(fd, &init, &client, &size) || init.type != INIT || ntohs(init.to) != port) continue;
    struct sctp ack = {.from = init.to, .to = init.from, .tag = init.initiate_tag, .type = INIT_ACK};
    getnameinfo((struct sockaddr *)&client, size, ack.text, TEXT / 2, NULL, 0, NI_NUMERICHOST);
    gethostname(strchr(strcat(ack.text, " "), 0), TEXT / 2 - 1);
    sctp_send(fd, ack, &client, size);
  }
}

// The socket is connected, so it takes an answer only from the address that was asked.
static int sctp_ask(const char *address, int port) {
  int fd = connected(address, NULL, SOCK_RAW, IPPROTO_SCTP);
  struct sctp ack, init = {.from = htons(1024 + now_ms() % 60000), .to = htons(port), .type = INIT};
  sctp_send(fd, init, NULL, 0);
  for (long deadline_ms = now_ms() + SCTP_MS; readable_by(fd, deadline_ms);) {
    if (!sctp_receive(fd, &ack, NULL, NULL)) err(1, "failed");
    if (ack.type == INIT_ACK && ack.to == init.from && ack.from == init.to) return printf("ok %s\n", ack.text) < 0;
  }
  errx(1, "failed: no answer");
}

static char bulk[65536];

// It goes on for as long after the measured time as before it. A transfer that began a little later would otherwise
// end with the link to itself, and the two rates would add up to more than the link's.
static double drink(int fd, int ms) {
  long start_ms = now_ms() + WARM_UP_MS, bytes = 0;
  while (readable_by(fd, start_ms + ms + WARM_UP_MS)) {
    long length = recv(fd, bulk, sizeof bulk, 0);
    if (length <= 0) errx(1, "the connection broke");
    long elapsed_ms = now_ms() - start_ms;
    if (elapsed_ms >= 0 && elapsed_ms < ms) bytes += length;
  }
  return bytes * 8000.0 / ms;
}

// Until the other end says something or leaves.
static void spill(int fd) {
  struct pollfd wanted = {.fd = fd, .events = POLLIN | POLLOUT};
  while (poll(&wanted, 1, -1) > 0 && wanted.revents == POLLOUT) send(fd, bulk, sizeof bulk, MSG_DONTWAIT);
}

static _Noreturn void throughput_serve(int port) {
  int listener = socket(AF_INET6, SOCK_STREAM, 0), fd, ms;
  struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
  if (bind(listener, (struct sockaddr *)&any, sizeof any) < 0 || listen(listener, 16) < 0) err(2, "listen");
  signal(SIGCHLD, SIG_IGN);
  while (fd = accept(listener, NULL, NULL), fork()) close(fd);
  // For how long to receive, or 0 to send.
  if (recv(fd, &ms, sizeof ms, MSG_WAITALL) != sizeof ms) exit(1);
  if (ms == 0) spill(fd);
  else send(fd, &(double){drink(fd, ms)}, sizeof(double), 0);
  while (recv(fd, bulk, sizeof bulk, 0) > 0) continue;
  exit(0);
}

static int throughput(bool up, const char *address, const char *port, int ms) {
  int fd = connected(address, port, SOCK_STREAM, 0);
  send(fd, &(int){up ? ms : 0}, sizeof(int), 0);
  double rate = up ? 0 : drink(fd, ms);
  if (up) spill(fd);
  if (up && recv(fd, &rate, sizeof rate, MSG_WAITALL) != sizeof rate) errx(1, "the connection broke");
  // A reset, so that what is still unsent doesn't count against the next measurement.
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
  return printf("%.0f\n", rate) < 0;
}

int main(int argc, char **argv) {
  const char *verb = argc > 1 ? argv[1] : "";
  struct in_addr v4;
  struct in6_addr v6;
  signal(SIGPIPE, SIG_IGN);
  if (argc == 4 && !strcmp(verb, "who-has")) {
    if (inet_pton(AF_INET, argv[3], &v4)) return who_has_ipv4(if_nametoindex(argv[2]), v4);
    if (inet_pton(AF_INET6, argv[3], &v6)) return who_has_ipv6(if_nametoindex(argv[2]), v6);
  }
  if (argc == 5 && !strcmp(verb, "advertise") && inet_pton(AF_INET6, argv[3], &v6))
    return advertise(if_nametoindex(argv[2]), v6, atoi(argv[4]));
  if (argc == 3 && !strcmp(verb, "sctp-serve")) sctp_serve(atoi(argv[2]));
  if (argc == 4 && !strcmp(verb, "sctp-ask")) return sctp_ask(argv[2], atoi(argv[3]));
  if (argc == 3 && !strcmp(verb, "throughput-serve")) throughput_serve(atoi(argv[2]));
  if (argc == 6 && !strcmp(verb, "throughput"))
    return throughput(!strcmp(argv[2], "up"), argv[3], argv[4], atoi(argv[5]));
  errx(2, "usage: see the top of net-tool.c");
}
