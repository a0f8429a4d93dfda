// SPDX-License-Identifier: BSD-2-Clause
/* Opening and closing the device, and what fork() leaves of it. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "softdev/ucma/commands.h"
#include "softdev/ucma/ucma.h"

struct ucma_indexes ucma_indexes;

/* Taken before the ucma lock. It keeps a new channel out while the last one's thread ends. */
static pthread_mutex_t channels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list channels = LIST_INITIALIZER(channels);

static void lock_all(void)
{
	pthread_mutex_lock(&channels_lock);
	ucma_lock();
}

static void unlock_all(void)
{
	ucma_unlock();
	pthread_mutex_unlock(&channels_lock);
}

static void after_fork_in_child(void)
{
	if (!list_is_empty(&channels)) {
		list_for_each(struct ucma_channel, channel, &channels, in_process) {
			channel->inherited = true;
			close(channel->bell);
			list_remove(&channel->in_process);
		}
		ucma_transport_forget();
		ucma_ports_close();
		memset(&ucma_indexes, 0, sizeof(ucma_indexes));
	}
	unlock_all();
}

/* Registered last, so that fork() takes these locks before the ones that commands take inside. */
static void watch_forks(void)
{
	port_get(); /* it registers its own on first use */
	pthread_atfork(lock_all, unlock_all, after_fork_in_child);
}

static void close_channel(struct ucma_channel *channel)
{
	lock_all();
	/* A listener takes its unread requests with it, so no walk of the list would be safe. */
	while (!list_is_empty(&channel->ids))
		ucma_id_destroy(container_of(channel->ids.previous, struct ucma_id, in_channel));
	close(channel->bell);
	list_remove(&channel->in_process);
	if (list_is_empty(&channels)) {
		ucma_transport_stop();
		ucma_ports_close();
	}
	fab_detach();
	unlock_all();
}

static void release_channel(struct vfile *file)
{
	struct ucma_channel *channel = container_of(file, struct ucma_channel, file);

	if (channel->inherited) {
		list_for_each(struct ucma_id, id, &channel->ids, in_channel)
			ucma_id_abandon(id);
	} else {
		close_channel(channel);
	}
	free(channel);
}

const struct vfile_ops ucma_channel_ops = {
	.write = ucma_execute,
	.release = release_channel,
};

static int join_channel(struct ucma_channel *channel, int *fd)
{
	int ends[2], err = fab_attach();

	if (err)
		return err;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		err = errno;
		fab_detach();
		return vb_reject(NULL, err, "cm-channel-descriptors",
				 "rdma_create_event_channel: %s; a channel takes two descriptors",
				 strerror(err));
	}
	*fd = ends[0];
	channel->bell = ends[1];
	list_append(&channels, &channel->in_process);
	return 0;
}

static int open_channel(struct vfile **file, int *fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ucma_channel *channel = ucma_allocate(sizeof(*channel));
	int err;

	if (!channel)
		return ENOMEM;
	channel->file.ops = &ucma_channel_ops;
	list_init(&channel->ids);
	list_init(&channel->events);
	pthread_once(&once, watch_forks);
	lock_all();
	err = join_channel(channel, fd);
	unlock_all();
	if (err)
		free(channel);
	else
		*file = &channel->file;
	return err;
}

const struct chardev ucma_chardev = {
	.name = "rdma_cm",
	.major = 10,
	.minor = 58,
	.misc_abi_version = RDMA_USER_CM_ABI_VERSION,
	.open = open_channel,
};
