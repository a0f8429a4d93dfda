// SPDX-License-Identifier: BSD-2-Clause
/* Raw packet QPs that send and take frames. */
#include "frames.h"

uint32_t frame_send(struct endpoint *e, const struct frame *frame, unsigned int send_flags)
{
	const size_t offset = e->size - FRAME_MAX;
	const uint32_t length = frame_write(e->memory + offset, frame);
	struct request request;

	request_init(&request, e, IBV_WR_SEND, frame->seed, offset, length);
	request.wr.send_flags |= send_flags;
	request_post(&request, e);
	expect_sent(e, frame->seed);
	return length;
}

struct ibv_flow *flow_to_station(struct ibv_qp *qp, uint8_t station, uint32_t tag)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
		struct ibv_flow_spec_action_tag tag;
	} rule = {
		{ .size = sizeof(rule) - (tag ? 0 : sizeof(rule.tag)),
		  .num_of_specs = tag ? 2 : 1,
		  .port = TEST_PORT },
		{ IBV_FLOW_SPEC_ETH, sizeof(rule.eth) },
		{ IBV_FLOW_SPEC_ACTION_TAG, sizeof(rule.tag), tag },
	};

	put_station(rule.eth.val.dst_mac, station);
	memset(rule.eth.mask.dst_mac, 0xff, sizeof(rule.eth.mask.dst_mac));
	return own(ibv_create_flow(qp, &rule.attr));
}
