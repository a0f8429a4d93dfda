// SPDX-License-Identifier: BSD-2-Clause
/* A dma-buf that lasts as long as the test. */
#include "dmabuf.h"

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cleanup.h"

#define HEAP "/dev/dma_heap/system"

static int close_dmabuf(void *object)
{
	struct dmabuf *dmabuf = object;

	return munmap(dmabuf->view, dmabuf->size) || close(dmabuf->fd);
}

struct dmabuf *own_dmabuf(size_t size)
{
	struct dma_heap_allocation_data request = { .len = size, .fd_flags = O_RDWR | O_CLOEXEC };
	struct dmabuf *dmabuf = test_memory(sizeof(*dmabuf));
	int heap = open(HEAP, O_RDONLY | O_CLOEXEC);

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

/* A heap's pages may adjoin by chance, so this one has the same page again and again. */
struct dmabuf *own_scattered_dmabuf(size_t size)
{
	const uint32_t page = getpagesize(), count = align_up(size, page) / page;
	struct udmabuf_create_list *list = test_memory(sizeof(*list) + count * sizeof(*list->list));
	struct dmabuf *dmabuf = own_dmabuf(size);
	int maker = access(HEAP, R_OK) ? -1 : open("/dev/udmabuf", O_RDWR | O_CLOEXEC), memory;

	if (maker < 0)
		return dmabuf;
	memory = memfd_create("page", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	expect_ok(ftruncate(memory, page) || fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	for (list->flags = UDMABUF_FLAGS_CLOEXEC; list->count < count; list->count++)
		list->list[list->count] =
			(struct udmabuf_create_item){ .memfd = memory, .size = page };
	close(dmabuf->fd);
	dmabuf->fd = ioctl(maker, UDMABUF_CREATE_LIST, list);
	check(dmabuf->fd >= 0, "UDMABUF_CREATE_LIST: %m");
	close(memory);
	close(maker);
	return dmabuf;
}
