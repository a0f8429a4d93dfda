/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A context: one open of /dev/infiniband/uverbsN. Its descriptor is a memory file that holds the
 * object table, so it survives exec() and crosses sockets as the kernel's would.
 */
#ifndef UVERBS_CONTEXT_H
#define UVERBS_CONTEXT_H

#include <pthread.h>
#include <unistd.h>

#include "common/list.h"
#include "softdev/adapter/port.h"
#include "softdev/kernel/files/vfile.h"
#include "softdev/kernel/uverbs/object.h"

/*
 * The file's parts. It is sparse: a page costs memory only once it is used.
 *
 * An mmap() that bypasses libc goes unseen, straight to the file. So what a program maps must
 * lie at the offset that it asks for. mlx5 fixes the low offsets, and device memory's among them.
 */
#define UVERBS_DM_OFFSET ((uint64_t)getpagesize() << 11)

enum {
	UVERBS_DM_SIZE = 256 << 10,
	UVERBS_SHARED_OFFSET = 512 << 20,
	UVERBS_SHARED_SIZE = 256 << 10, /* for struct uverbs_shared; the objects follow */
	UVERBS_MAPPED_SIZE = UVERBS_SHARED_SIZE + UVERBS_MAX_OBJECTS * sizeof(struct uverbs_object),
	UVERBS_DRIVER_OFFSET = 768 << 20, /* pages that a driver hands out by mmap(), to the end */
	UVERBS_FILE_SIZE = 1536 << 20,	  /* at least; it is as long as RLIMIT_FSIZE allows */

	UVERBS_DM_BLOCK = 64,
	UVERBS_ODP_BUCKETS = 1 << 14,
};

struct uverbs_signature {
	char magic[16];
	uint32_t layout_version;
	uint64_t guid; /* stands for the fabric, the host and the adapter */
};

/* Change FAB_LAYOUT_VERSION with it, or with the objects. */
struct uverbs_shared {
	struct uverbs_signature signature;
	uint64_t file_size;
	pthread_mutex_t lock; /* robust */
	bool created;	      /* by GET_CONTEXT */
	uint32_t removals;    /* that the device had seen by then */
	uint32_t last_id;     /* its objects have none higher, even if their fabric has ended */
	uint32_t domain;      /* the transport domain of its raw packet QPs, or 0 until needed */
	uint32_t slots_used;
	uint32_t first_free; /* a handle plus one */
	uint32_t counts[UVERBS_MAX_KINDS];
	uint64_t driver[512];
	bool dm_block_used[UVERBS_DM_SIZE / UVERBS_DM_BLOCK];
	uint32_t odp_buckets[UVERBS_ODP_BUCKETS]; /* handles plus one */
};

/* One process's hold on a context. */
struct uverbs_context {
	struct vfile file;
	struct uverbs_device *device;
	const struct uverbs_driver *driver; /* the device's */
	struct fab_adapter *adapter;
	const struct fab_port *port; /* the adapter's */
	struct uverbs_shared *shared;
	struct uverbs_object *objects;
	char *device_memory;
	size_t reachable;	/* where the accessible part of the table ends */
	fab_process_id process; /* as which we joined; in a forked child, not the adapter's */
	uint32_t resource;	/* its entry in the fabric's list */
	struct list locals;
	struct uverbs_events *default_events; /* for queues that name no async file */
	pid_t default_events_maker;
	void *driver_local;
};

/* False if the file is no context. */
bool uverbs_read_signature(int fd, struct uverbs_signature *signature);

/* Takes the lock, first joining the fabric if this process has not. */
int uverbs_context_lock(struct uverbs_context *context);
void uverbs_context_unlock(struct uverbs_context *context);

/* A context stays dead even if the device comes back. */
static inline bool uverbs_context_is_removed(const struct uverbs_context *context)
{
	struct fab_device_state state = fab_device_state(context->adapter);

	return state.removed ||
	       (context->shared->created && state.removals != context->shared->removals);
}

/* Makes every used slot accessible. */
int uverbs_context_reach_slots(struct uverbs_context *context);

/* For a driver's mmap: carries out mapping on the file's bytes at offset. */
int uverbs_map_file(int fd, struct vfile_mapping *mapping, uint64_t offset);

#endif
