/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding and opening devices. */
#ifndef INFINIBAND_VERBS_DEVICE_H
#define INFINIBAND_VERBS_DEVICE_H

#include <infiniband/verbs/context.h>

__VERBS_BEGIN_DECLS

enum ibv_node_type {
	IBV_NODE_UNKNOWN = -1,
	IBV_NODE_CA = 1,
	IBV_NODE_SWITCH,
	IBV_NODE_ROUTER,
	IBV_NODE_RNIC,
	IBV_NODE_USNIC,
	IBV_NODE_USNIC_UDP,
	IBV_NODE_UNSPECIFIED,
};

enum ibv_transport_type {
	IBV_TRANSPORT_UNKNOWN = -1,
	IBV_TRANSPORT_IB = 0,
	IBV_TRANSPORT_IWARP,
	IBV_TRANSPORT_USNIC,
	IBV_TRANSPORT_USNIC_UDP,
	IBV_TRANSPORT_UNSPECIFIED,
};

enum {
	IBV_SYSFS_NAME_MAX = 64,
	IBV_SYSFS_PATH_MAX = 256,
};

/* Unused; it keeps the fields of struct ibv_device in place. */
struct _ibv_device_ops {
	struct ibv_context *(*_dummy1)(struct ibv_device *device, int cmd_fd);
	void (*_dummy2)(struct ibv_context *context);
};

struct ibv_device {
	struct _ibv_device_ops _ops;
	enum ibv_node_type node_type;
	enum ibv_transport_type transport_type;
	char name[IBV_SYSFS_NAME_MAX];	     /* such as "mlx5_0" */
	char dev_name[IBV_SYSFS_NAME_MAX];   /* such as "uverbs0" */
	char dev_path[IBV_SYSFS_PATH_MAX];   /* dev_name's folder in sysfs */
	char ibdev_path[IBV_SYSFS_PATH_MAX]; /* name's folder in sysfs */
};

/* The list ends with NULL, and may be empty. num_devices may be NULL. */
struct ibv_device **ibv_get_device_list(int *num_devices);
/* After this, only the devices that are open may be used. */
void ibv_free_device_list(struct ibv_device **list);

const char *ibv_get_device_name(struct ibv_device *device);
__be64 ibv_get_device_guid(struct ibv_device *device);
/* The kernel's index for the device, or -1 if it gives none. */
int ibv_get_device_index(struct ibv_device *device);
const char *ibv_node_type_str(enum ibv_node_type node_type);

struct ibv_context *ibv_open_device(struct ibv_device *device);
/* Shares another context's objects. Takes over cmd_fd, a duplicate of that context's. */
struct ibv_context *ibv_import_device(int cmd_fd);
/* Returns 0 or -1. Destroy the context's objects first. */
int ibv_close_device(struct ibv_context *context);

enum ibv_fork_status {
	IBV_FORK_DISABLED,
	IBV_FORK_ENABLED,
	IBV_FORK_UNNEEDED, /* the kernel copies pinned pages at fork() */
};

/* Keeps registered memory out of child processes. Call it before registering any. */
int ibv_fork_init(void);
enum ibv_fork_status ibv_is_fork_initialized(void);

__VERBS_END_DECLS

#endif
