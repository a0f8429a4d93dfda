/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * DevX: programs send the firmware's own commands. The kernel judges each, and is the firmware's
 * host, which keeps its objects. All of it runs with the context locked.
 *
 * An object's number and firmware context lie in the command fd, so every process that shares the
 * fd can use it. A queue also has a running part, in the process whose memory holds its ring: its
 * host. Commands on a queue travel to its host for as long as that lives.
 */
#ifndef DEVX_DEVX_H
#define DEVX_DEVX_H

#include "softdev/kernel/drivers/mlx5/devx/interface.h"
#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	DEVX_MAX_BOX = 1 << 16, /* an attribute's length has 16 bits */
	DEVX_MAX_VARS = 64,

	/* Where things lie in the command fd. */
	DEVX_VAR_OFFSET = UVERBS_FILE_SIZE - (256 << 20),
	DEVX_COUNTERS_OFFSET = DEVX_VAR_OFFSET - (32 << 20),
	DEVX_VAR_STRIDE = 64 << 10, /* the largest page */
	DEVX_AREA_OFFSET = DEVX_VAR_OFFSET + DEVX_MAX_VARS * DEVX_VAR_STRIDE,
};

/* ---- Commands ---- */

struct devx_command {
	struct uverbs_call *call;
	enum fw_method method;
	uint64_t handle; /* of the object that it names, or that it has made */
	struct uverbs_object *object;
	struct fw_command fw;
};

/* 0, an errno of the kernel's, or EREMOTEIO with the firmware's status in out. */
int devx_execute(struct devx_command *command);

/* The other process that must execute command, or 0 if this one can. */
fab_process_id devx_host_for(const struct devx_command *command);

/* EINVAL unless the context was opened for DevX. */
int devx_require_context(struct uverbs_call *call);

/* ---- Objects ---- */

/* In uverbs_object.driver. The object's number is its id. */
struct devx_object {
	uint16_t creator; /* the opcode */
	uint32_t count;	  /* of the flow counters in a bulk */
	uint32_t key;	  /* of an MKEY, while the fabric knows it */
};

static inline struct devx_object *devx_object_of(struct uverbs_object *object)
{
	return (struct devx_object *)object->driver;
}

/* The running part of a queue: the local memory of its object, in its host. */
struct devx_queue {
	struct list subscriptions;
	bool started;
	union fw_queue running;
};

extern const struct uverbs_kind devx_object_kind, devx_umem_kind, devx_var_kind;

extern const struct fw_host devx_firmware_host;

/* What the firmware sees of a DevX or verbs object. */
struct fw_object devx_describe_object(struct uverbs_context *context, struct uverbs_object *object);

/* The firmware's context of a DevX object. */
uint8_t *devx_record(struct uverbs_context *context, const struct uverbs_object *object);

/* The opcode that makes such an object, be it of DevX or of verbs, or 0. */
uint16_t devx_creator_of(struct uverbs_context *context, struct uverbs_object *object);

/* The process that runs a queue or holds a UMEM's memory, or 0 if it has gone or there is none. */
fab_process_id devx_host_of(const struct uverbs_context *context,
			    const struct uverbs_object *object);

/* By number. NULL if the context has none. */
struct uverbs_object *devx_find(struct uverbs_context *context, uint16_t creator, uint32_t number);

/* Stops what runs in this process, which is closing the context. */
void devx_objects_leave(struct uverbs_context *context);

/* ---- Steering ---- */

/* devx_counters() is valid once this process has reached them. */
int devx_counters_reach(struct uverbs_call *call);
struct fw_counters *devx_counters(struct uverbs_context *context);

bool devx_is_steering(const struct devx_command *command);
int devx_execute_steering(struct devx_command *command);

/* Harmless on any other DevX object. A counter's destroyer has reached the counters. */
int devx_steering_destroy(struct uverbs_context *context, struct uverbs_object *object,
			  const char *caller);
void devx_steering_leave(struct uverbs_context *context);

/* ---- UMEMs ---- */

int devx_umem_register(struct uverbs_call *call);

/* Its memory does not exist unless it is this process's. */
struct fw_umem devx_describe_umem(const struct uverbs_context *context,
				  const struct uverbs_object *umem);

/* ---- Each process's view of the command fd, and commands between processes ---- */

/* Maps what DevX keeps in the fd, with room for one more object. */
int devx_area_reach(struct uverbs_call *call);
void devx_area_leave(struct uverbs_context *context);

/* From now on this process executes the commands that others have for it. */
int devx_steward_start(struct uverbs_call *call);
void devx_steward_stop(struct uverbs_context *context);

/* As devx_execute(), in whichever process must. It may release the context's lock meanwhile. */
int devx_dispatch(struct devx_command *command);

/* ---- Channels and events ---- */

int devx_create_reply_channel(struct uverbs_call *call);
int devx_create_event_channel(struct uverbs_call *call);
int devx_subscribe(struct uverbs_call *call);

/* These have the shapes of fab_events.raise and fab_cq_attr.notify. */
void devx_raise(void *queue, enum ibv_event_type type);
void devx_raise_completion(void *queue);
void devx_unsubscribe(struct devx_queue *queue);

int devx_var_alloc(struct uverbs_call *call);

#endif
