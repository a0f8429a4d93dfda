/* SPDX-License-Identifier: BSD-2-Clause */
/* Socket addresses of the three families that the connection manager knows. */
#ifndef LIBRDMACM_ADDRESS_H
#define LIBRDMACM_ADDRESS_H

#include <infiniband/ib.h>
#include <netinet/in.h>
#include <sys/socket.h>

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* 0 for NULL and for other families. */
socklen_t address_size(const struct sockaddr *address);
__be16 address_port(const struct sockaddr *address);
struct address_text address_format(const struct sockaddr *address);
/* Explains, and returns EINVAL, unless address has a known family. */
int address_check(const char *call, const char *field, const struct sockaddr *address);

#endif
