// SPDX-License-Identifier: BSD-2-Clause
#include "steering.h"

enum {
	SLOT = 512,
	MATCH_SIZE = 0x180,
};

struct mlx5dv_flow_match_parameters *match(uint32_t value, size_t bit, size_t width)
{
	struct mlx5dv_flow_match_parameters *made = test_memory(sizeof(*made) + MATCH_SIZE);

	made->match_sz = MATCH_SIZE;
	if (width)
		_devx_set(made->match_buf, value, bit, width);
	return made;
}

struct endpoint *raw_station(struct ibv_pd *pd)
{
	struct endpoint *e;

	pd = pd ?: own(ibv_alloc_pd(device_open()));
	if (port_attributes(pd->context).link_layer != IBV_LINK_LAYER_ETHERNET)
		skip_because("frames need Ethernet");
	e = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RAW_PACKET, .pd = pd });
	endpoint_start(e);
	for (size_t i = 0; i < DEFAULT_DEPTH; i++)
		post_receive(e, i, i * SLOT, SLOT);
	return e;
}

/* Its slot is the last to be filled again. */
uint8_t *take_frame(struct endpoint *e, uint32_t *length)
{
	struct ibv_wc wc = next_completion(e->recv_cq);

	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	post_receive(e, wc.wr_id, wc.wr_id * SLOT, SLOT);
	*length = wc.byte_len;
	return e->memory + wc.wr_id * SLOT;
}

void expect_taken(struct endpoint *e, const struct frame *frame)
{
	uint32_t length;
	const uint8_t *bytes = take_frame(e, &length);

	expect_frame(bytes, length, frame);
}

void write_tunnel(uint8_t header[TUNNEL_SIZE], uint32_t vni, uint32_t length)
{
	uint8_t whole[FRAME_MAX];

	frame_write(whole, FRAME(.station = 9, .target_port = 4789, .payload_size = 8 + length));
	memset(whole + TUNNEL_SIZE - 10, 0, 10); /* UDP's checksum, and VXLAN */
	whole[TUNNEL_SIZE - 8] = 0x08;
	_devx_set(whole + TUNNEL_SIZE - 4, vni, 0, 24);
	memcpy(header, whole, TUNNEL_SIZE);
}

uint64_t header_change(unsigned int kind, unsigned int field, uint32_t data)
{
	return htobe64((uint64_t)(kind << 12 | field) << 48 | data);
}

uint64_t packets_counted(struct mlx5dv_devx_obj *counter, const struct box *query)
{
	struct box out;

	expect_ok(mlx5dv_devx_obj_query(counter, query, sizeof(*query), &out, sizeof(out)));
	return _devx_get64(&out, 0x80);
}

struct mlx5dv_flow_matcher *flow_matcher(struct ibv_context *context, bool egress,
					 uint16_t priority, uint8_t sections,
					 struct mlx5dv_flow_match_parameters *mask)
{
	struct mlx5dv_flow_matcher_attr attr = { .flags = egress ? IBV_FLOW_ATTR_FLAGS_EGRESS : 0,
						 .priority = priority,
						 .match_criteria_enable = sections,
						 .match_mask = mask };

	return OWN(mlx5dv_create_flow_matcher(context, &attr), end_flow_matcher);
}
