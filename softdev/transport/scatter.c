// SPDX-License-Identifier: BSD-2-Clause
/* Lists of several entries, memory that is not plain, and bad keys. */
#include "softdev/transport/scatter.h"

#include "softdev/transport/proxy.h"
#include "softdev/transport/tap.h"

static void explain(struct lane *lane, const struct sge_list *list, uint32_t index,
		    enum access_error error, const struct access *access)
{
	struct access_error_text why = access_describe(lane->subnet, error, access, false);

	vb_explain(endpoint_at(lane->subnet, list->qpn), why.rule,
		   "QP %#x: sg_list[%u] of a %s list: %s", list->qpn, index,
		   access->rights ? "scatter" : "gather", why.text);
}

enum copy_result sge_list_copy(struct lane *lane, const struct sge_list *list, uint64_t offset,
			       enum memory_op op, char *bytes, size_t size)
{
	struct access access = { .pd = list->pd,
				 .rights = op == MEMORY_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0 };
	enum access_error error = ACCESS_OK;

	if (op == MEMORY_WRITE && taps_divert(lane, list, offset, bytes, size))
		return COPY_DONE;
	for (uint32_t i = 0; size && i < list->count && !error; i++) {
		const struct ibv_sge *sge = &list->sge[i];

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		access.key = sge->lkey;
		access.address = sge->addr + offset;
		access.length = MIN(sge->length - offset, size);
		if (list->is_partly_inline && !access.key)
			memcpy(bytes, (const char *)list->sge + access.address, access.length);
		else
			error = lane_access(lane, list->client, &access, op, bytes);
		if (error == ACCESS_NEEDS_OWNER)
			return COPY_PENDING;
		if (error)
			explain(lane, list, i, error, &access);
		bytes += access.length;
		size -= access.length;
		offset = 0;
	}
	proxy_end(lane, list->client);
	return error ? COPY_FAILED : COPY_DONE;
}
