// Sends transport-layer packets that no socket of this kernel would.
//
//   raw PROTOCOL SOURCE DESTINATION HEX...
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

static struct addrinfo *parse(const char *text) {
  struct addrinfo *found;
  if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found)) errx(2, "%s is not an address", text);
  return found;
}

int main(int argc, char **argv) {
  if (argc < 5) errx(2, "usage: PROTOCOL SOURCE DESTINATION HEX...");
  struct addrinfo *source = parse(argv[2]), *destination = parse(argv[3]);
  int fd = socket(source->ai_family, SOCK_RAW, atoi(argv[1]));
  if (fd < 0 || bind(fd, source->ai_addr, source->ai_addrlen) < 0) err(2, "bind %s", argv[2]);
  for (char **hex = argv + 4; *hex; hex++) {
    unsigned char packet[256];
    size_t length = 0;
    while (length < sizeof packet && sscanf(*hex + 2 * length, "%2hhx", &packet[length]) == 1) length++;
    // A packet that a rule refuses is a result, not an error.
    if (sendto(fd, packet, length, 0, destination->ai_addr, destination->ai_addrlen) < 0) printf("%m\n");
  }
}
