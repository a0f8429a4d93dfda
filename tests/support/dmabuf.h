/* SPDX-License-Identifier: BSD-2-Clause */
/* A dma-buf that lasts as long as the test. */
#ifndef TESTS_SUPPORT_DMABUF_H
#define TESTS_SUPPORT_DMABUF_H

#include "check.h"

struct dmabuf {
	int fd;
	uint8_t *view;
	size_t size;
};

/* Zeroed and mapped. Where there is no dma-heap it is a memfd, which only a model accepts. */
struct dmabuf *own_dmabuf(size_t size);

/* One in which no page follows the one before. It is not mapped for use. */
struct dmabuf *own_scattered_dmabuf(size_t size);

#endif
