// SPDX-License-Identifier: BSD-2-Clause
/* A dma-buf that lasts as long as the test. */
#include "dmabuf.h"

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cleanup.h"

static int close_dmabuf(void *object)
{
	struct dmabuf *dmabuf = object;

	return munmap(dmabuf->view, dmabuf->size) || close(dmabuf->fd);
}

struct dmabuf *own_dmabuf(size_t size)
{
	struct dma_heap_allocation_data request = { .len = size, .fd_flags = O_RDWR | O_CLOEXEC };
	struct dmabuf *dmabuf = test_memory(sizeof(*dmabuf));
	int heap = open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC);

	if (heap >= 0) {
		expect_ok(ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request));
		close(heap);
		dmabuf->fd = (int)request.fd;
	} else {
		dmabuf->fd = memfd_create("dma-buf", MFD_CLOEXEC);
		expect_ok(ftruncate(dmabuf->fd, (off_t)size));
	}
	dmabuf->size = size;
	dmabuf->view = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, dmabuf->fd, 0);
	check(dmabuf->view != MAP_FAILED, "mmap: %m");
	return cleanup_add(dmabuf, close_dmabuf, "a dma-buf");
}
