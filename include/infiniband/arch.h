/* SPDX-License-Identifier: BSD-2-Clause */
/* For old programs. New ones use htobe64() and be64toh() from <endian.h>. */
#ifndef INFINIBAND_ARCH_H
#define INFINIBAND_ARCH_H

#include <endian.h>
#include <stdint.h>

#ifndef ntohll
#undef htonll

__attribute__((deprecated("use htobe64"))) static inline uint64_t htonll(uint64_t host)
{
	return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? host : __builtin_bswap64(host);
}

__attribute__((deprecated("use be64toh"))) static inline uint64_t ntohll(uint64_t network)
{
	return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? network : __builtin_bswap64(network);
}

/* Programs test for these before they define their own. */
#define htonll htonll
#define ntohll ntohll
#endif

#endif
