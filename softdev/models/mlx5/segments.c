// SPDX-License-Identifier: BSD-2-Clause
/* Segmentation offload: one WQE becomes many frames, each with the headers and a part of the data.
 */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "softdev/models/mlx5/engine.h"
#include "softdev/steering/frame.h"

enum {
	TCP_CONGESTION_WINDOW_REDUCED = 0x80
};

struct segment {
	uint32_t index, offset, length; /* in the data */
	bool is_last;
};

/* Changes a field of a header that may lie at any address. */
#define CHANGE(type, header, field, value)                                                         \
	do {                                                                                       \
		type old;                                                                          \
                                                                                                   \
		memcpy(&old, header, sizeof(old));                                                 \
		old.field = value;                                                                 \
		memcpy(header, &old, sizeof(old));                                                 \
	} while (0)

static void fit_headers(uint8_t *headers, uint32_t size, const struct fab_layers *layers,
			const struct segment *segment)
{
	const uint32_t end = size + segment->length;
	const uint8_t omitted = (segment->is_last ? 0 : TH_FIN | TH_PUSH) |
				(segment->index ? TCP_CONGESTION_WINDOW_REDUCED : 0);
	uint8_t *l3 = headers + layers->l3, *l4 = headers + layers->l4;

	if (layers->ip_version == 4) {
		CHANGE(struct iphdr, l3, tot_len, htobe16(end - layers->l3));
		CHANGE(struct iphdr, l3, id, htobe16(be16toh(old.id) + segment->index));
	} else {
		CHANGE(struct ip6_hdr, l3, ip6_plen, htobe16(end - layers->l3 - sizeof(old)));
	}
	if (layers->protocol == IPPROTO_UDP) {
		CHANGE(struct udphdr, l4, len, htobe16(end - layers->l4));
		return;
	}
	CHANGE(struct tcphdr, l4, th_seq, htobe32(be32toh(old.th_seq) + segment->offset));
	CHANGE(struct tcphdr, l4, th_flags, old.th_flags & ~omitted);
}

/* The first entry of the gather list, with the headers, stays. */
static void keep_part(struct fab_request *request, const struct segment *segment)
{
	uint32_t skipped = segment->offset, wanted = segment->length, count = 1;

	for (uint32_t i = 1; i < request->num_sge && wanted; i++) {
		struct ibv_sge sge = request->sge[i];
		const uint32_t before = MIN(skipped, sge.length);

		skipped -= before;
		sge.addr += before;
		sge.length = MIN(sge.length - before, wanted);
		wanted -= sge.length;
		if (sge.length)
			request->sge[count++] = sge;
	}
	request->num_sge = count;
	request->length = request->sge[0].length + segment->length;
}

static bool has_transport_header(const struct fab_frame *headers)
{
	const struct fab_layers *layers = &headers->outer;

	if (layers->protocol == IPPROTO_UDP)
		return layers->l4 && layers->l4 + sizeof(struct udphdr) <= headers->length;
	return layers->protocol == IPPROTO_TCP && layers->l4 &&
	       layers->l4 + sizeof(struct tcphdr) <= headers->length;
}

bool mlx5_take_segment(struct mlx5_qp *qp, const uint8_t *wqe, struct fab_request *request)
{
	struct fab_frame headers = { 0 };
	struct mlx5_ethernet ethernet;
	struct segment segment;
	uint32_t size, data;
	uint8_t *bytes;

	memcpy(&ethernet, wqe + sizeof(struct mlx5_control), sizeof(ethernet));
	size = be16toh(ethernet.segment_size);
	headers.length = be16toh(ethernet.header_size);
	headers.bytes = wqe + sizeof(struct mlx5_control) + offsetof(struct mlx5_ethernet, headers);
	fab_frame_parse(&headers);
	data = request->length - headers.length;
	if (!size || !has_transport_header(&headers) ||
	    !(request->flags & FAB_SEND_PARTLY_INLINE) || data > 1 << MLX5_LOG_MAX_SEGMENTED ||
	    (uint64_t)qp->raw.segments_sent * size >= data)
		return vb_reject(
			qp, false, RULE_MLX5_WQE_OFFLOAD,
			"QP %#x: an LSO request needs an mss, inline headers of TCP or UDP, "
			"and 1 to %d bytes of data that is not inline",
			qp->base.number, 1 << MLX5_LOG_MAX_SEGMENTED);
	segment = (struct segment){ .index = qp->raw.segments_sent,
				    .offset = qp->raw.segments_sent * size };
	segment.length = MIN(size, data - segment.offset);
	segment.is_last = segment.offset + segment.length == data;
	bytes = (uint8_t *)request->sge + request->sge[0].addr;
	fit_headers(bytes, headers.length, &headers.outer, &segment);
	keep_part(request, &segment);
	if (!segment.is_last)
		request->flags &= ~IBV_SEND_SIGNALED;
	qp->raw.segments_sent = segment.is_last ? 0 : segment.index + 1;
	return true;
}
