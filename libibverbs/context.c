// SPDX-License-Identifier: BSD-2-Clause
/* Opening, importing and closing a device. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "libibverbs/uverbs/uverbs.h"

static void install(struct verbs_context *verbs)
{
	verbs->sz = sizeof(*verbs);
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	buf_install(verbs);
	counters_install(verbs);
	cq_install(verbs);
	data_path_install(verbs);
	dm_install(verbs);
	domain_install(verbs);
	flow_install(verbs);
	mr_install(verbs);
	mw_install(verbs);
	qp_install(verbs);
	query_install(verbs);
	srq_install(verbs);
	wq_install(verbs);
	xrcd_install(verbs);
}

static struct ibv_context *context_new(struct device *device, int cmd_fd)
{
	const struct vb_provider_ops *ops = &device->provider->ops;
	struct context *context = object_alloc(NULL, offsetof(struct context, verbs.context),
					       sizeof(struct vb_context), ops->context_size);
	struct ibv_context *ibv;

	if (!context)
		return NULL;
	context->ops = ops;
	context->references = 1;
	pthread_mutex_init(&context->limits_lock, NULL);
	device_hold(device);

	ibv = &context->verbs.context;
	ibv->device = &device->ibv;
	ibv->cmd_fd = cmd_fd;
	ibv->async_fd = -1;
	pthread_mutex_init(&ibv->mutex, NULL);
	install(&context->verbs);
	return ibv;
}

void context_hold(struct ibv_context *context)
{
	context_of(context)->references++;
}

void context_release(struct ibv_context *context)
{
	if (--context_of(context)->references)
		return;
	device_release(device_of(context->device));
	object_free(NULL, context_of(context), context);
}

static int start_provider(struct ibv_context *context, const void *driver_attr)
{
	const struct vb_provider_ops *ops = ops_of(context);

	if (!context_of(context)->imported)
		return ops->open_context ? ops->open_context(context, driver_attr)
					 : vb_cmd_get_context(context, NULL);
	if (ops->import_context)
		return ops->import_context(context);
	if (ops->open_context)
		return EOPNOTSUPP;
	return vb_cmd_query_context(context, NULL);
}

static void stop_provider(struct ibv_context *context)
{
	if (ops_of(context)->close_context)
		ops_of(context)->close_context(context);
}

/* A failure leaves cmd_fd open. */
static struct ibv_context *attach(struct ibv_device *device, int cmd_fd, bool imported,
				  const void *driver_attr)
{
	struct ibv_context *context = context_new(device_of(device), cmd_fd);
	struct call call;
	int err;

	if (!context)
		return NULL;
	call = call_begin(imported ? "ibv_import_device" : "ibv_open_device", context, device);
	context_of(context)->imported = imported;
	err = start_provider(context, driver_attr);
	if (!err) {
		err = uverbs_alloc_async_fd(context);
		if (!err) {
			observe(VB_CONTEXT_OPENED, context);
			return context;
		}
		stop_provider(context);
	}
	if (!imported && (err == EPROTONOSUPPORT || err == ENOTTY))
		call_explain(&call, RULE_KERNEL_TOO_OLD,
			     "the kernel lacks the ioctl commands that open %s; anyverbs needs "
			     "Linux 5.10 or later",
			     call.device);
	call_end(&call, imported ? call_plain(&call, err) : err);
	err = errno;
	context_release(context);
	errno = err;
	return NULL;
}

struct ibv_context *vb_open_device(struct ibv_device *device, const void *driver_attr)
{
	char path[sizeof(DEVICE_NODE_DIR "/") + IBV_SYSFS_NAME_MAX];
	uint64_t serial = vb_last_diagnostic()->serial;
	struct ibv_context *context;
	int fd, err;

	if (!vb_device_provider(device)) {
		errno = vb_reject(NULL, EINVAL, RULE_FOREIGN_OBJECT,
				  "ibv_open_device: the device is not from this library's "
				  "ibv_get_device_list");
		return NULL;
	}
	fork_follow_environment();
	snprintf(path, sizeof(path), DEVICE_NODE_DIR "/%s", device->dev_name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		if (vb_last_diagnostic()->serial == serial)
			vb_explain(device, RULE_DEVICE_NODE_UNUSABLE,
				   "ibv_open_device: %s needs to read and write %s: %m",
				   device->name, path);
		return NULL;
	}
	context = attach(device, fd, false, driver_attr);
	if (!context) {
		err = errno;
		close(fd);
		errno = err;
	}
	return context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	if (bridge_owns_device(device))
		return bridge_open_device(device);
	return vb_open_device(device, NULL);
}

struct ibv_context *ibv_import_device(int cmd_fd)
{
	struct ibv_device **list, **device;
	struct ibv_context *context = NULL;
	struct stat node;
	int err;

	if (fstat(cmd_fd, &node) || !S_ISCHR(node.st_mode)) {
		errno = vb_reject(NULL, EINVAL, RULE_IMPORT_NOT_A_DEVICE,
				  "ibv_import_device: descriptor %d is no character device",
				  cmd_fd);
		return NULL;
	}
	fork_follow_environment();
	list = ibv_get_device_list(NULL);
	for (device = list; list && *device && device_listed(*device)->node != node.st_rdev;)
		device++;
	if (list && bridge_owns_device(*device))
		context = bridge_import_device(cmd_fd);
	else if (list && *device)
		context = attach(*device, cmd_fd, true, NULL);
	else
		errno = vb_reject(NULL, ENODEV, RULE_IMPORT_UNKNOWN_DEVICE,
				  "ibv_import_device: descriptor %d belongs to no listed device",
				  cmd_fd);
	err = errno;
	ibv_free_device_list(list);
	errno = err;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	BRIDGE_ANSWER(context, -1, ibv_close_device, context);

	observe(VB_CONTEXT_CLOSING, context);
	data_path_remove(verbs_get_ctx(context));
	stop_provider(context);
	close(context->async_fd);
	close(context->cmd_fd);
	context->async_fd = context->cmd_fd = -1;
	context_release(context);
	return 0;
}

const struct vb_provider_ops *vb_context_provider(struct ibv_context *context)
{
	return context ? vb_device_provider(context->device) : NULL;
}
