// SPDX-License-Identifier: BSD-2-Clause
/* Replaces the two calls by which softdev reaches memory that a command names. */
#include "arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool confining;

void arena_open(void)
{
	void *start = u64_to_pointer(ARENA);

	check(mmap(start, ARENA_SIZE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == start,
	      "cannot map the arena: %m");
	confining = true;
}

void arena_clear(void)
{
	memset(u64_to_pointer(ARENA), 0, ARENA_SIZE);
}

void *arena_place(struct bytes message)
{
	void *start = memset(u64_to_pointer(ARENA), 0, ARENA_MESSAGE_SIZE);

	return memcpy(start, message.data, MIN(message.size, ARENA_MESSAGE_SIZE));
}

static bool is_inside(const void *start, size_t size)
{
	return !confining || range_within((uintptr_t)start, size, ARENA, ARENA_SIZE);
}

/* One side is the command's. The other is softdev's own, which a sanitizer checks here. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *to, unsigned long to_count,
			 const struct iovec *from, unsigned long from_count, unsigned long flags)
{
	check(to_count == 1 && from_count == 1 && to->iov_len == from->iov_len,
	      "this is no copy_from_user() or copy_to_user()");
	if (!is_inside(to->iov_base, to->iov_len) && !is_inside(from->iov_base, from->iov_len)) {
		errno = EFAULT;
		return -1;
	}
	memmove(to->iov_base, from->iov_base, to->iov_len);
	return to->iov_len;
}

int madvise(void *start, size_t size, int advice)
{
	if ((advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE) && size &&
	    !is_inside(start, size)) {
		errno = ENOMEM;
		return -1;
	}
	return syscall(SYS_madvise, start, size, advice);
}
