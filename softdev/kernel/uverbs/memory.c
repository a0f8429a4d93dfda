// SPDX-License-Identifier: BSD-2-Clause
/* Reaching the memory that a command names: ordinary pages, and dma-bufs. */
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "softdev/kernel/uverbs/driver.h"

/* For kernels before 5.14, which cannot be asked to fault a range in. */
static int check_against_maps(uint64_t start, uint64_t end, bool writable)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uint64_t first, last;
	char rights[5];

	if (!maps)
		return 0;
	while (start < end &&
	       fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &first, &last, rights) == 3) {
		if (last <= start)
			continue;
		if (first > start || rights[0] != 'r' || (writable && rights[1] != 'w'))
			break;
		start = last;
	}
	fclose(maps);
	return start < end ? EFAULT : 0;
}

static int populate(uint64_t start, uint64_t end, bool writable)
{
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (!fab_madvise(u64_to_pointer(start), end - start, advice))
		return 0;
	if (errno == ENOMEM)
		return ENOMEM;
	/* An empty range fails only if the advice itself is unknown. */
	return madvise(NULL, 0, advice) ? check_against_maps(start, end, writable) : EFAULT;
}

bool uverbs_can_pin(uint64_t address, uint64_t length, bool writable)
{
	uint64_t end = align_up(address + length, getpagesize());

	return end > address && !populate(align_down(address, getpagesize()), end, writable);
}

int uverbs_pin(struct uverbs_call *call, uint64_t address, uint64_t length, bool writable)
{
	uint64_t start = align_down(address, getpagesize());
	uint64_t end = align_up(address + length, getpagesize());
	int err;

	if (!length || address + length < address || end < address + length)
		return uverbs_reject(call, EINVAL, RULE_MEMORY_RANGE_INVALID,
				     "%" PRIu64 " bytes at %#" PRIx64 " are empty or wrap around",
				     length, address);
	err = populate(start, end, writable);
	if (!err)
		return 0;
	if (check_against_maps(start, end, writable))
		return uverbs_check(call, rules_mr_unmapped, address, length, writable);
	return uverbs_reject(call, err, RULE_MEMORY_NOT_PINNABLE,
			     "%" PRIu64 " bytes at %#" PRIx64 " cannot be brought into memory: it "
			     "has run out, or they are a device's or lie past the end of a file",
			     length, address);
}

/* Our own descriptors are memfds too, and mapping one would come back here for the lock. */
static bool is_plain_memfd(int fd, const struct statfs *filesystem)
{
	struct vfile *ours = vfile_get(fd, NULL);

	if (ours)
		vfile_put(ours);
	return !ours &&
	       (filesystem->f_type == TMPFS_MAGIC || filesystem->f_type == HUGETLBFS_MAGIC);
}

int uverbs_dmabuf_map(struct uverbs_call *call, int fd, uint64_t offset, uint64_t length,
		      bool writable, struct uverbs_dmabuf *dmabuf)
{
	struct statfs filesystem;
	uint64_t start, page;
	bool is_open, is_dmabuf;
	void *mapping;
	int err;

	if (fd == -1)
		return EBADF; /* how middleware asks whether dma-bufs work at all */
	is_open = !fstatfs(fd, &filesystem);
	is_dmabuf =
		is_open &&
		(filesystem.f_type == DMA_BUF_MAGIC ||
		 (call->context->driver->takes_memfd_as_dmabuf && is_plain_memfd(fd, &filesystem)));
	err = uverbs_check(call, rules_dmabuf, fd, is_open, is_dmabuf);
	if (!err)
		err = uverbs_check(call, rules_dmabuf_range, offset, length,
				   MAX(lseek(fd, 0, SEEK_END), 0));
	if (err)
		return err;
	page = filesystem.f_type == HUGETLBFS_MAGIC ? filesystem.f_bsize : getpagesize();
	start = align_down(offset, page);
	length = align_up(length + offset - start, page);
	mapping =
		mmap(NULL, length, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, start);
	if (mapping == MAP_FAILED)
		return uverbs_reject(call, errno, RULE_DMABUF_NOT_MAPPABLE,
				     "a software device must map the dma-buf, and cannot: %m");
	*dmabuf = (struct uverbs_dmabuf){ mapping, length, (char *)mapping + (offset - start),
					  filesystem.f_type != DMA_BUF_MAGIC && length > page };
	return 0;
}

void uverbs_dmabuf_unmap(struct uverbs_dmabuf *dmabuf)
{
	if (dmabuf->mapping)
		munmap(dmabuf->mapping, dmabuf->size);
	dmabuf->mapping = NULL;
}
