/* SPDX-License-Identifier: BSD-2-Clause */
/* What the rest of the mlx5 model sees of DevX. */
#ifndef DEVX_INTERFACE_H
#define DEVX_INTERFACE_H

#include "softdev/uverbs/driver.h"

extern const struct uverbs_interface devx_interface;

/* Stops what runs in this process, before the verbs objects that it uses go. */
void devx_leave(struct uverbs_context *context);

int devx_map_var(struct uverbs_call *call, const struct uverbs_object *var,
		 struct vfile_mapping *mapping);

#endif
