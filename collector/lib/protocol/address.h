/* The value of --listen. */
#pragma once

#include "lib/base/error.h"

#include <netinet/in.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* 127.0.0.1:9747, [::1]:9747 or localhost:9747. No name is looked up. */
int address_parse(const char *text, union address *ret, struct error *error);
struct address_text address_format(const union address *address);

/* Gives the socket. A port of 0 becomes the one that the kernel chose. */
int address_listen(union address *address, struct error *error);
