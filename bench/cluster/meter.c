// The benchmark's stopwatch. Every time is in nanoseconds of CLOCK_MONOTONIC, which is also Node's hrtime.
// A destination is a line "NETNS ADDRESS PORT FIRST COUNT" on standard input. It is reached when a TCP connection
// from NETNS to ADDRESS:PORT is answered at one of the COUNT addresses that start at FIRST.
//
//   meter serve PORT                 Tells each connection the address at which it arrived.
//   meter reach ATTEMPT-MS PAUSE-US LIMIT-MS
//                                    Tries each destination in order until it is reached. Prints "waiting" at the
//                                    first miss, and "reached TIME" or "late" at the end.
//   meter connect ROUNDS             Connects to the destinations in turn. Prints a line of durations each round.
//   meter time FILE PROGRAM          Runs it, and writes its duration, peak resident KiB and processor time to FILE.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DESTINATIONS = 50000, CONNECT_MS = 5000 };

static struct destination {
  int netns;
  struct sockaddr_in to;
  uint32_t first, count;
} destinations[MAX_DESTINATIONS];
static int destination_count;

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void read_destinations(void) {
  char path[256], last_path[256] = "", address[16], first[16];
  int netns = -1;
  for (unsigned port, count; scanf("%255s %15s %u %15s %u", path, address, &port, first, &count) == 5;) {
    if (destination_count == MAX_DESTINATIONS) errx(2, "too many destinations");
    if (strcmp(path, last_path) && (netns = open(strcpy(last_path, path), O_RDONLY)) < 0) err(2, "open %s", path);
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(address)}};
    destinations[destination_count++] = (struct destination){netns, to, ntohl(inet_addr(first)), count};
  }
  if (destination_count == 0) errx(2, "no destinations");
}

static bool ready(int fd, short events, int timeout_ms) {
  return poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms) > 0;
}

// One fresh connection. *began and *connected enclose its handshake.
static bool attempt(const struct destination *destination, int timeout_ms, long long *began, long long *connected) {
  if (setns(destination->netns, CLONE_NEWNET) < 0) err(2, "enter a namespace");
  int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  // Closing with a reset leaves no socket in TIME_WAIT.
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
  *began = now();
  connect(fd, (const struct sockaddr *)&destination->to, sizeof destination->to);
  bool settled = ready(fd, POLLOUT, timeout_ms);
  *connected = now();
  uint32_t answer;
  bool answered = settled && ready(fd, POLLIN, timeout_ms) && read(fd, &answer, sizeof answer) == sizeof answer;
  close(fd);
  return answered && ntohl(answer) - destination->first < destination->count;
}

static int serve(int port) {
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(port)};
  if (bind(listener, (struct sockaddr *)&own, sizeof own) < 0 || listen(listener, SOMAXCONN) < 0) err(2, "listen");
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    send(fd, &own.sin_addr, sizeof own.sin_addr, MSG_NOSIGNAL);
    close(fd);
  }
}

static int reach(int attempt_ms, int pause_us, int limit_ms) {
  read_destinations();
  long long began, connected = 0, deadline = now() + limit_ms * 1000000LL;
  bool missed = false;
  for (int i = 0; i < destination_count; i++) {
    while (!attempt(&destinations[i], attempt_ms, &began, &connected)) {
      if (!missed) puts("waiting");
      missed = true;
      if (now() > deadline) return puts("late") < 0;
      usleep(pause_us);
    }
  }
  return printf("reached %lld\n", connected) < 0;
}

static int connect_in_turn(int rounds) {
  read_destinations();
  static long long durations[MAX_DESTINATIONS];
  for (int round = 0; round < rounds; round++) {
    // Each round starts one further on, so that no destination always follows the printing.
    for (int step = 0; step < destination_count; step++) {
      int i = (round + step) % destination_count;
      long long began, connected;
      if (!attempt(&destinations[i], CONNECT_MS, &began, &connected)) errx(1, "destination %d was not reached", i + 1);
      durations[i] = connected - began;
    }
    for (int i = 0; i < destination_count; i++) printf("%lld%c", durations[i], i + 1 < destination_count ? ' ' : '\n');
  }
  return 0;
}

static int time_program(const char *file, char **argv) {
  long long began = now();
  pid_t child = vfork();
  if (child == 0) _exit(execv(argv[0], argv) < 0 ? 127 : 0);
  int status;
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) err(2, "run %s", argv[0]);
  long long ended = now();
  FILE *report = fopen(file, "w");
  if (!report) err(2, "open %s", file);
  struct timeval used;
  timeradd(&usage.ru_utime, &usage.ru_stime, &used);
  fprintf(report, "%lld %ld %lld\n", ended - began, usage.ru_maxrss, used.tv_sec * 1000000000LL + used.tv_usec * 1000LL);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv) {
  if (argc == 3 && !strcmp(argv[1], "serve")) return serve(atoi(argv[2]));
  if (argc == 3 && !strcmp(argv[1], "connect")) return connect_in_turn(atoi(argv[2]));
  if (argc == 4 && !strcmp(argv[1], "time")) return time_program(argv[2], argv + 3);
  setlinebuf(stdout);
  if (argc == 5 && !strcmp(argv[1], "reach")) return reach(atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
  errx(2, "usage: serve PORT | reach ATTEMPT-MS PAUSE-US LIMIT-MS | connect ROUNDS | time FILE PROGRAM");
}
