// SPDX-License-Identifier: BSD-2-Clause
/* ibv_create_flow(): which QP gets a frame, and which rules are refused. */
#include <arpa/inet.h>
#include <net/ethernet.h>

#include "suite.h"
#include "tests/support/frames.h"

enum {
	SLOT = 256,
	DEPTH = 128,
	QPS = 4,
};

struct rule {
	struct ibv_flow_attr attr;
	uint8_t specs[512];
};

#define RULE(...)                                                                                  \
	((struct rule){ { .size = sizeof(struct ibv_flow_attr), .port = TEST_PORT, __VA_ARGS__ } })
#define ADD_SPEC(rule, name, kind, ...)                                                            \
	add_spec(rule,                                                                             \
		 &(struct ibv_flow_spec_##name){                                                   \
			 IBV_FLOW_SPEC_##kind, sizeof(struct ibv_flow_spec_##name), __VA_ARGS__ }, \
		 sizeof(struct ibv_flow_spec_##name))

static void add_spec(struct rule *rule, const void *spec, size_t size)
{
	memcpy((uint8_t *)rule + rule->attr.size, spec, size);
	rule->attr.size += size;
	rule->attr.num_of_specs++;
}

static struct endpoint *open_raw(struct ibv_pd *pd)
{
	struct endpoint *e;

	only_if(adapter.port.link_layer == IBV_LINK_LAYER_ETHERNET, "the link is not Ethernet");
	need_qp_type(IBV_QPT_RAW_PACKET);
	e = open_endpoint(OPTIONS(.type = IBV_QPT_RAW_PACKET, .depth = DEPTH, .pd = pd));
	endpoint_start(e);
	for (size_t i = 0; i < DEPTH; i++)
		post_receive(e, i, i * SLOT, SLOT);
	return e;
}

static void expect_next(struct endpoint *e, const struct frame *frame)
{
	struct ibv_wc wc = next_completion(e->recv_cq);

	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	expect_frame(e->memory + wc.wr_id * SLOT, wc.byte_len, frame);
	post_receive(e, wc.wr_id, wc.wr_id * SLOT, SLOT);
}

/* ---- Random rules, against a plain reading of them. Each field has two values. ---- */

enum field {
	STATION,
	VLAN,
	IS_IPV6,
	SOURCE,
	IS_TCP,
	PORT,
	FIELDS
};

struct sketch {
	unsigned int mask, value; /* a bit for each field */
	unsigned int priority, qp;
	bool passes_on, drops;
};

static const char *const sources[2][2] = { { "10.0.0.1", "10.0.1.1" }, { "fd00::1", "fd00:1::1" } };

static struct frame frame_of(unsigned int bits, uint64_t seed)
{
	const bool is_ipv6 = bits >> IS_IPV6 & 1;

	return (struct frame){ .station = 2 + (bits >> STATION & 1),
			       .vlan = 0x2005 + (bits >> VLAN & 1),
			       .source = sources[is_ipv6][bits >> SOURCE & 1],
			       .target = is_ipv6 ? "fd00::2" : "10.0.0.2",
			       .protocol = bits >> IS_TCP & 1 ? IPPROTO_TCP : IPPROTO_UDP,
			       .source_port = 77,
			       .target_port = 0x1230 + (bits >> PORT & 1),
			       .payload_size = 32,
			       .seed = seed };
}

static void add_addresses(struct rule *rule, const struct frame *frame, bool has_source)
{
	struct ibv_flow_ipv6_filter value = { 0 }, mask = { 0 };
	uint32_t ipv4 = 0;

	if (!strchr(frame->source, ':')) {
		if (has_source)
			inet_pton(AF_INET, frame->source, &ipv4);
		ADD_SPEC(rule, ipv4, IPV4, .val.src_ip = ipv4, .mask.src_ip = has_source ? ~0U : 0);
		return;
	}
	if (has_source) {
		inet_pton(AF_INET6, frame->source, value.src_ip);
		memset(mask.src_ip, 0xff, sizeof(mask.src_ip));
	}
	ADD_SPEC(rule, ipv6, IPV6, value, mask);
}

static struct rule rule_of(const struct sketch *sketch)
{
	const struct frame frame = frame_of(sketch->value, 0);
	struct rule rule = RULE(.priority = sketch->priority,
				.flags = sketch->passes_on ? IBV_FLOW_ATTR_FLAGS_DONT_TRAP : 0);
	const uint8_t station = sketch->mask >> STATION & 1 ? 0xff : 0;
	const uint16_t vlan = sketch->mask >> VLAN & 1 ? 0xfff : 0;
	const uint16_t port = sketch->mask >> PORT & 1 ? 0xf00f : 0;

	ADD_SPEC(&rule, eth, ETH, .val.dst_mac[5] = frame.station & station,
		 .mask.dst_mac[5] = station, .val.vlan_tag = htons(frame.vlan & vlan),
		 .mask.vlan_tag = htons(vlan));
	if (sketch->mask >> IS_IPV6 & 1)
		add_addresses(&rule, &frame, sketch->mask >> SOURCE & 1);
	if (sketch->mask >> IS_TCP & 1)
		add_spec(&rule,
			 &(struct ibv_flow_spec_tcp_udp){
				 frame.protocol == IPPROTO_TCP ? IBV_FLOW_SPEC_TCP
							       : IBV_FLOW_SPEC_UDP,
				 sizeof(struct ibv_flow_spec_tcp_udp),
				 .val.dst_port = htons(frame.target_port & port),
				 .mask.dst_port = htons(port) },
			 sizeof(struct ibv_flow_spec_tcp_udp));
	if (sketch->drops)
		ADD_SPEC(&rule, action_drop, ACTION_DROP);
	return rule;
}

static struct sketch random_sketch(struct random *random, unsigned int priority)
{
	struct sketch sketch = { .mask = random_below(random, 1 << FIELDS),
				 .priority = priority,
				 .qp = random_below(random, QPS),
				 .passes_on = !random_below(random, 3) };

	/* An address needs its version, and a port its protocol. */
	sketch.mask |= (sketch.mask >> SOURCE & 1) << IS_IPV6 | (sketch.mask >> PORT & 1) << IS_TCP;
	sketch.value = random_below(random, 1 << FIELDS) & sketch.mask;
	sketch.drops = !sketch.passes_on && !random_below(random, 5);
	return sketch;
}

CASE(random_rules_steer_as_they_read)
{
	enum {
		RULES = 8,
		ROUNDS = 6
	};
	struct endpoint *sender = open_raw(NULL), *takers[QPS];
	struct random random = { random_seed() };
	unsigned int delivered = 0;

	for (size_t i = 0; i < QPS; i++)
		takers[i] = open_raw(i % 2 ? takers[0]->pd : NULL);
	for (int round = 0; round < ROUNDS; round++) {
		struct sketch sketches[RULES];
		struct ibv_flow *flows[RULES];

		/* They are made out of the order of their priorities. */
		for (unsigned int made = 0, i = round; made < RULES; made++, i = (i + 3) % RULES) {
			struct rule rule;

			sketches[i] = random_sketch(&random, i);
			rule = rule_of(&sketches[i]);
			flows[i] = own(ibv_create_flow(takers[sketches[i].qp]->qp, &rule.attr));
		}
		for (unsigned int bits = 0; bits < 1 << FIELDS; bits++) {
			const struct frame frame = frame_of(bits, round << FIELDS | bits);

			frame_send(sender, &frame, 0);
			for (const struct sketch *rule = sketches; rule < sketches + RULES;
			     rule++) {
				if ((bits & rule->mask) != rule->value)
					continue;
				if (!rule->drops)
					expect_next(takers[rule->qp], &frame);
				delivered += !rule->drops;
				if (!rule->passes_on)
					break;
			}
		}
		for (size_t i = 0; i < RULES; i++)
			cleanup_now(flows[i]);
	}
	for (size_t i = 0; i < QPS; i++)
		expect_no_completion(takers[i]->recv_cq);
	assert_int_not_equal(delivered, 0);
}

/* ---- The other kinds ---- */

static void add_flow(struct endpoint *e, struct rule rule)
{
	own(ibv_create_flow(e->qp, &rule.attr));
}

CASE(sniffer_sees_all_and_default_rule_what_is_left)
{
	struct endpoint *sender = open_raw(NULL), *chosen = open_raw(NULL);
	struct endpoint *sniffer = open_raw(NULL), *rest = open_raw(NULL), *groups = open_raw(NULL);

	add_flow(rest, RULE(.type = IBV_FLOW_ATTR_ALL_DEFAULT));
	add_flow(groups, RULE(.type = IBV_FLOW_ATTR_MC_DEFAULT));
	flow_to_station(chosen->qp, 2, 0);
	add_flow(sniffer, RULE(.type = IBV_FLOW_ATTR_SNIFFER));
	for (uint8_t station = 2; station <= 3; station++) {
		frame_send(sender, FRAME(.station = station), 0);
		expect_next(station == 2 ? chosen : rest, FRAME(.station = station));
		/* It is on the sender's adapter, so it sees the frame leave and come back. */
		expect_next(sniffer, FRAME(.station = station));
		expect_next(sniffer, FRAME(.station = station));
	}
	expect_no_completion(rest->recv_cq);
	expect_no_completion(groups->recv_cq);
}

CASE(equal_rules_each_get_a_copy_but_a_qp_only_one)
{
	struct endpoint *sender = open_raw(NULL), *once = open_raw(NULL), *twice = open_raw(NULL);

	flow_to_station(twice->qp, 2, 0);
	flow_to_station(once->qp, 2, 0);
	flow_to_station(twice->qp, 2, 0);
	frame_send(sender, FRAME(.station = 2), 0);
	expect_next(once, FRAME(.station = 2));
	expect_next(twice, FRAME(.station = 2));
	expect_no_completion(twice->recv_cq);
}

CASE(egress_rule_drops_what_is_sent)
{
	struct endpoint *sender = open_raw(NULL), *taker = open_raw(NULL);
	struct rule rule = RULE(.flags = IBV_FLOW_ATTR_FLAGS_EGRESS);

	ADD_SPEC(&rule, tcp_udp, UDP, .val.dst_port = htons(7), .mask.dst_port = 0xffff);
	ADD_SPEC(&rule, action_drop, ACTION_DROP);
	add_flow(sender, rule);
	flow_to_station(taker->qp, 2, 0);
	frame_send(sender, FRAME(.station = 2, .target_port = 7), 0);
	frame_send(sender, FRAME(.station = 2, .target_port = 8), 0);
	expect_next(taker, FRAME(.station = 2, .target_port = 8));
}

CASE(rules_that_linux_refuses_are_refused)
{
	struct endpoint *e = open_raw(NULL);
	struct rule rule = RULE(.priority = 16);

	expect_null(ibv_create_flow(e->qp, &rule.attr), ENOMEM);
	rule = RULE();
	ADD_SPEC(&rule, tcp_udp, UDP, .val.dst_port = 7);
	expect_null(ibv_create_flow(e->qp, &rule.attr), EINVAL);
	rule = RULE();
	ADD_SPEC(&rule, ipv4_ext, IPV4_EXT, .val.ttl = 1, .mask.ttl = 0xff);
	expect_null(ibv_create_flow(e->qp, &rule.attr), EOPNOTSUPP);
	rule = RULE();
	ADD_SPEC(&rule, ipv4_ext, IPV4_EXT, .val.proto = IPPROTO_TCP, .mask.proto = 0xff);
	ADD_SPEC(&rule, tcp_udp, UDP);
	expect_null(ibv_create_flow(e->qp, &rule.attr), EINVAL);
	rule = RULE();
	ADD_SPEC(&rule, eth, ETH, .val.ether_type = htons(ETH_P_IP), .mask.ether_type = 0xffff);
	ADD_SPEC(&rule, ipv6, IPV6);
	expect_null(ibv_create_flow(e->qp, &rule.attr), EINVAL);

	add_flow(e, RULE());
	rule = RULE();
	ADD_SPEC(&rule, action_drop, ACTION_DROP);
	expect_null(ibv_create_flow(e->qp, &rule.attr), EEXIST);
}
