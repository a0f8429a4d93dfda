/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of the command fd that DevX keeps, and one process's hold on it. */
#ifndef DEVX_AREA_H
#define DEVX_AREA_H

#include "softdev/kernel/drivers/mlx5/devx/devx.h"

/* A command on its way to a host. The context's lock guards all but the two futex words. */
struct devx_post {
	_Atomic uint32_t requests, answers;
	fab_process_id asker; /* 0 while the post is free */
	fab_process_id host;  /* 0 once it has answered */
	uint32_t method, in_length, out_length;
	uint64_t handle;
	int32_t error;
	char call[48], diagnostic[400];
	uint8_t in[DEVX_MAX_BOX], out[DEVX_MAX_BOX];
};

struct devx_area {
	struct devx_post post;
	uint8_t records[UVERBS_MAX_OBJECTS][FW_MAX_CONTEXT]; /* by handle */
};

struct devx_local {
	struct devx_area *area;
	struct fw_counters *counters; /* NULL until they are needed */
	size_t reachable;
	pthread_t steward;
	bool has_steward;
	_Atomic bool stopping;
};

/* NULL before this process's first devx_area_reach(). */
struct devx_local *devx_local_of(struct uverbs_context *context);

#endif
