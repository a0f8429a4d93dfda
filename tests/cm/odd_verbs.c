/* SPDX-License-Identifier: BSD-2-Clause */
/* The mock host's libibverbs: just the calls that librdmacm makes of a device with no traffic. */
#include "odd_host.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util.h"

#undef ibv_query_port

struct odd_qp {
	struct ibv_qp qp;
	struct ibv_ece ece;
};

struct odd_host host;

static struct odd_device *odd(struct ibv_device *device)
{
	return container_of(device, struct odd_device, device);
}

static void *copy_of(const void *object, size_t size)
{
	void *copy = malloc(size);

	return copy ? memcpy(copy, object, size) : NULL;
}

#define NEW(type, ...) copy_of(&(struct type){ __VA_ARGS__ }, sizeof(struct type))

void odd_host_reset(void)
{
	static int next_index;

	kernel = (struct fake_kernel){ .cm = odd_host_answer };
	host = (struct odd_host){ .routed = &host.devices[0] };
	for (int i = 0; i < ODD_DEVICES; i++) {
		struct odd_device *device = &host.devices[i];

		device->index = next_index++;
		device->guid = htobe64(0x100 + i);
		device->listed = true;
		snprintf(device->device.name, sizeof(device->device.name), "odd%d", i);
	}
}

struct ibv_device **(ibv_get_device_list)(int *count)
{
	struct ibv_device **list = calloc(ODD_DEVICES + 1, sizeof(*list));

	*count = 0;
	for (int i = 0; list && i < ODD_DEVICES; i++)
		if (host.devices[i].listed)
			list[(*count)++] = &host.devices[i].device;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return odd(device)->guid;
}

int ibv_get_device_index(struct ibv_device *device)
{
	return odd(device)->index;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	if (odd(device)->broken) {
		errno = EACCES;
		return NULL;
	}
	odd(device)->open_count++;
	return NEW(ibv_context, .device = device);
}

int ibv_close_device(struct ibv_context *context)
{
	odd(context->device)->open_count--;
	free(context);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){ .phys_port_cnt = 1 };
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *old)
{
	struct ibv_port_attr *attr = (struct ibv_port_attr *)old;

	attr->state = IBV_PORT_ACTIVE;
	attr->link_layer = context->device->transport_type == IBV_TRANSPORT_IB
				   ? IBV_LINK_LAYER_INFINIBAND
				   : IBV_LINK_LAYER_ETHERNET;
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	*gid = (union ibv_gid){ .global.interface_id = odd(context->device)->guid };
	return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	*pkey = 0xffff;
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return NEW(ibv_pd, .context = context);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	free(pd);
	return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	return NEW(odd_qp, .qp = { .context = pd->context, .pd = pd }, .ece = host.device_ece);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	free(qp);
	return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	qp->state = attr->qp_state;
	return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	*ece = container_of(qp, struct odd_qp, qp)->ece;
	return ece->vendor_id ? 0 : EOPNOTSUPP;
}

/* As a real device does, keeps only the options that both ends have, and only before RTR. */
int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	if (ece->vendor_id != host.device_ece.vendor_id || qp->state > IBV_QPS_INIT)
		return EINVAL;
	container_of(qp, struct odd_qp, qp)->ece.options &= ece->options;
	return 0;
}
