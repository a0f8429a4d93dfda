// SPDX-License-Identifier: BSD-2-Clause
/* Commands on protection domains and XRC domains. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_alloc_pd(struct ibv_pd *pd, struct vb_attrs *extra)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp resp = { 0 };
	int err = vb_cmd_write(pd->context, IB_USER_VERBS_CMD_ALLOC_PD, &request, sizeof(request),
			       &resp, sizeof(resp), extra);

	pd->handle = resp.pd_handle;
	return err;
}

int vb_cmd_dealloc_pd(struct ibv_pd *pd)
{
	return vb_cmd_destroy(pd->context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY,
			      UVERBS_ATTR_DESTROY_PD_HANDLE, pd->handle);
}

int uverbs_open_xrcd(struct ibv_xrcd *xrcd, int fd, int oflags)
{
	struct ib_uverbs_open_xrcd request = { .fd = fd, .oflags = oflags };
	struct ib_uverbs_open_xrcd_resp resp = { 0 };
	int err = vb_cmd_write(xrcd->context, IB_USER_VERBS_CMD_OPEN_XRCD, &request,
			       sizeof(request), &resp, sizeof(resp), NULL);

	xrcd_of(xrcd)->handle = resp.xrcd_handle;
	return err;
}

int uverbs_close_xrcd(struct ibv_xrcd *xrcd)
{
	return vb_cmd_destroy(xrcd->context, UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY,
			      UVERBS_ATTR_DESTROY_XRCD_HANDLE, xrcd_of(xrcd)->handle);
}
