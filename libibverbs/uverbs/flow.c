// SPDX-License-Identifier: BSD-2-Clause
/* Commands on flow rules and flow counters. */
#include "libibverbs/uverbs/uverbs.h"

/* A match is a value and a mask. Both have the kernel's layout, but it places them differently. */
static const struct match_layout {
	enum ibv_flow_spec_type type;
	size_t size, value, mask;
	size_t length; /* of either, less its padding */
} match_layouts[] = {
#define MATCH(type, spec, last)                                                                    \
	{                                                                                          \
		type, sizeof(struct spec), offsetof(struct spec, val),                             \
			offsetof(struct spec, mask),                                               \
			offsetof(struct spec, val.last) - offsetof(struct spec, val) +             \
				sizeof(((struct spec *)0)->val.last)                               \
	}
	MATCH(IBV_FLOW_SPEC_ETH, ibv_flow_spec_eth, vlan_tag),
	MATCH(IBV_FLOW_SPEC_IPV4, ibv_flow_spec_ipv4, dst_ip),
	MATCH(IBV_FLOW_SPEC_IPV4_EXT, ibv_flow_spec_ipv4_ext, flags),
	MATCH(IBV_FLOW_SPEC_IPV6, ibv_flow_spec_ipv6, hop_limit),
	MATCH(IBV_FLOW_SPEC_ESP, ibv_flow_spec_esp, seq),
	MATCH(IBV_FLOW_SPEC_TCP, ibv_flow_spec_tcp_udp, src_port),
	MATCH(IBV_FLOW_SPEC_UDP, ibv_flow_spec_tcp_udp, src_port),
	MATCH(IBV_FLOW_SPEC_VXLAN_TUNNEL, ibv_flow_spec_tunnel, tunnel_id),
	MATCH(IBV_FLOW_SPEC_GRE, ibv_flow_spec_gre, key),
	MATCH(IBV_FLOW_SPEC_MPLS, ibv_flow_spec_mpls, label),
};

union kernel_spec {
	struct ib_uverbs_flow_spec_hdr header;
	struct ib_uverbs_flow_spec_action_tag tag;
	struct ib_uverbs_flow_spec_action_count count;
	struct ib_uverbs_flow_spec_action_handle action;
	struct ib_uverbs_flow_spec_ipv6 largest;
};

static int reject_size(const struct ibv_flow_spec *spec, size_t expected)
{
	return vb_reject(NULL, EINVAL, RULE_FLOW_SPEC_SIZE,
			 "ibv_create_flow: a spec of type %#x has size %u; that type takes %zu",
			 spec->hdr.type, spec->hdr.size, expected);
}

static int encode_match(union kernel_spec *out, const struct ibv_flow_spec *spec)
{
	uint32_t inner = spec->hdr.type & IBV_FLOW_SPEC_INNER, type = spec->hdr.type & ~inner;
	char *filters = (char *)out + sizeof(out->header);

	for (size_t i = 0; i < ARRAY_SIZE(match_layouts); i++) {
		const struct match_layout *layout = &match_layouts[i];
		size_t stride = align_up(layout->length, 4);

		if (layout->type != type)
			continue;
		if (spec->hdr.size != layout->size)
			return reject_size(spec, layout->size);
		/* The kernel tells the two IPv4 specs apart by their size. */
		if (type == IBV_FLOW_SPEC_IPV4_EXT)
			out->header.type = IBV_FLOW_SPEC_IPV4 | inner;
		out->header.size = sizeof(out->header) + 2 * stride;
		memcpy(filters, (const char *)spec + layout->value, layout->length);
		memcpy(filters + stride, (const char *)spec + layout->mask, layout->length);
		return 0;
	}
	return vb_reject(NULL, EINVAL, RULE_FLOW_SPEC_TYPE,
			 "ibv_create_flow: spec type %#x is unknown", spec->hdr.type);
}

static int encode_spec(union kernel_spec *out, const struct ibv_flow_spec *spec)
{
	memset(out, 0, sizeof(*out));
	out->header.type = spec->hdr.type;
	switch (spec->hdr.type) {
	case IBV_FLOW_SPEC_ACTION_DROP:
		if (spec->hdr.size != sizeof(spec->drop))
			return reject_size(spec, sizeof(spec->drop));
		out->header.size = sizeof(out->header);
		return 0;
	case IBV_FLOW_SPEC_ACTION_TAG:
		if (spec->hdr.size != sizeof(spec->flow_tag))
			return reject_size(spec, sizeof(spec->flow_tag));
		out->header.size = sizeof(out->tag);
		out->tag.tag_id = spec->flow_tag.tag_id;
		return 0;
	case IBV_FLOW_SPEC_ACTION_COUNT:
		if (spec->hdr.size != sizeof(spec->flow_count))
			return reject_size(spec, sizeof(spec->flow_count));
		if (!spec->flow_count.counters)
			return vb_reject(NULL, EINVAL, RULE_MISSING_ARGUMENT,
					 "ibv_create_flow: a count action has no counters");
		out->header.size = sizeof(out->count);
		out->count.handle = counters_of(spec->flow_count.counters)->handle;
		return 0;
	case IBV_FLOW_SPEC_ACTION_HANDLE:
		if (spec->hdr.size != sizeof(spec->handle))
			return reject_size(spec, sizeof(spec->handle));
		if (!spec->handle.action)
			return vb_reject(NULL, EINVAL, RULE_MISSING_ARGUMENT,
					 "ibv_create_flow: a handle spec has no action");
		out->header.size = sizeof(out->action);
		out->action.handle =
			container_of(spec->handle.action, struct vb_flow_action, ibv)->handle;
		return 0;
	default:
		return encode_match(out, spec);
	}
}

/* Specs lie back to back on both sides, so neither side's are aligned. */
static int encode_specs(struct ib_uverbs_flow_attr *out, const struct ibv_flow_attr *attr)
{
	const char *next = (const char *)(attr + 1);

	for (int i = 0; i < attr->num_of_specs; i++) {
		struct ibv_flow_spec spec = { 0 };
		union kernel_spec encoded;
		int err;

		memcpy(&spec, next, sizeof(spec.hdr));
		memcpy(&spec, next, MIN(spec.hdr.size, sizeof(spec)));
		err = encode_spec(&encoded, &spec);
		if (err)
			return err;
		memcpy((char *)(out + 1) + out->size, &encoded, encoded.header.size);
		out->size += encoded.header.size;
		next += spec.hdr.size;
	}
	return 0;
}

int vb_cmd_create_flow(struct ibv_flow *flow, struct ibv_qp *qp, const struct ibv_flow_attr *attr,
		       struct vb_attrs *extra)
{
	struct ib_uverbs_create_flow_resp resp = { 0 };
	struct ib_uverbs_create_flow *request;
	int err;

	request = calloc(1, sizeof(*request) + attr->num_of_specs * sizeof(union kernel_spec));
	if (!request)
		return ENOMEM;
	request->qp_handle = qp->handle;
	request->flow_attr.type = attr->type;
	request->flow_attr.priority = attr->priority;
	request->flow_attr.num_of_specs = attr->num_of_specs;
	request->flow_attr.port = attr->port;
	request->flow_attr.flags = attr->flags;
	err = encode_specs(&request->flow_attr, attr);
	if (!err)
		err = vb_cmd_write(flow->context, EXTENDED(CREATE_FLOW), request,
				   sizeof(*request) + request->flow_attr.size, &resp, sizeof(resp),
				   extra);
	free(request);
	flow->handle = resp.flow_handle;
	return err;
}

int vb_cmd_destroy_flow(struct ibv_flow *flow)
{
	return vb_cmd_destroy(flow->context, UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY,
			      UVERBS_ATTR_DESTROY_FLOW_HANDLE, flow->handle);
}

int vb_cmd_create_counters(struct ibv_counters *counters, struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	return uverbs_create(counters->context, UVERBS_OBJECT_COUNTERS,
			     UVERBS_METHOD_COUNTERS_CREATE, &attrs, extra,
			     &counters_of(counters)->handle);
}

int vb_cmd_read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, UVERBS_ATTR_READ_COUNTERS_HANDLE, counters_of(counters)->handle);
	vb_attrs_out(&attrs, UVERBS_ATTR_READ_COUNTERS_BUFF, values, count * sizeof(*values));
	vb_attrs_u32(&attrs, UVERBS_ATTR_READ_COUNTERS_FLAGS, flags);
	return vb_cmd_method(counters->context, UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_READ,
			     &attrs);
}

int vb_cmd_destroy_counters(struct ibv_counters *counters)
{
	return vb_cmd_destroy(counters->context, UVERBS_OBJECT_COUNTERS,
			      UVERBS_METHOD_COUNTERS_DESTROY, UVERBS_ATTR_DESTROY_COUNTERS_HANDLE,
			      counters_of(counters)->handle);
}
