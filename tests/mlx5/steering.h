/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests of mlx5dv_create_flow() and of the mlx5dv_dr_ calls share. */
#ifndef TESTS_MLX5_STEERING_H
#define TESTS_MLX5_STEERING_H

#include "fixture.h"
#include "tests/support/frames.h"

/* Places in the firmware's match parameters, as _devx_set() takes them. */
#define MATCH_UDP_PORT 0xf0, 16 /* the target's */
#define MATCH_INNER_UDP_PORT 0x4f0, 16
#define MATCH_VXLAN_VNI 0x2a0, 24

enum {
	OUTER = 1 << 0,
	MISC = 1 << 1,
	INNER = 1 << 2,
	TUNNEL_SIZE = 14 + 20 + 8 + 8,
};

/* These last as long as the test. With a width of 0 the parameters are empty. */
struct mlx5dv_flow_match_parameters *match(uint32_t value, size_t bit, size_t width);
#define MATCH_ANY match(0, 0, 0)

/* A raw packet QP in RTS, with receives posted. Without a pd it has a context of its own. */
struct endpoint *raw_station(struct ibv_pd *pd);

/* The next frame that it gets. */
uint8_t *take_frame(struct endpoint *e, uint32_t *length);
void expect_taken(struct endpoint *e, const struct frame *frame);

/* The headers of VXLAN over IPv4, as they should be before a frame of that length. */
void write_tunnel(uint8_t header[TUNNEL_SIZE], uint32_t vni, uint32_t length);

/* One of the firmware's actions on a header field. */
uint64_t header_change(unsigned int kind, unsigned int field, uint32_t data);

enum {
	SET = 1,
	ADD = 2,
	FIELD_TTL = 0xa,
	FIELD_UDP_TARGET = 0xc,
	FIELD_TCP_TARGET = 0x9,
	FIELD_IPV6_SOURCE_END = 0x10,
	FIELD_IPV4_SOURCE = 0x15,
};

/* query is own_counter()'s. */
uint64_t packets_counted(struct mlx5dv_devx_obj *counter, const struct box *query);

/* As own(), for any kind. */
#define OWN(call, destroy)                                                                         \
	({                                                                                         \
		__auto_type owned = (call);                                                        \
		check(owned, "%s failed: %m", #call);                                              \
		(__typeof__(owned))cleanup_add(owned, destroy, #call);                             \
	})

#define DESTROYER(name, call)                                                                      \
	static inline int name(void *object)                                                       \
	{                                                                                          \
		return call(object);                                                               \
	}

DESTROYER(end_flow_matcher, mlx5dv_destroy_flow_matcher)
DESTROYER(end_flow_action, ibv_destroy_flow_action)
DESTROYER(end_counters, ibv_destroy_counters)
DESTROYER(end_anchor, mlx5dv_destroy_steering_anchor)
DESTROYER(end_domain, mlx5dv_dr_domain_destroy)
DESTROYER(end_table, mlx5dv_dr_table_destroy)
DESTROYER(end_matcher, mlx5dv_dr_matcher_destroy)
DESTROYER(end_rule, mlx5dv_dr_rule_destroy)
DESTROYER(end_action, mlx5dv_dr_action_destroy)

struct mlx5dv_flow_matcher *flow_matcher(struct ibv_context *context, bool egress,
					 uint16_t priority, uint8_t sections,
					 struct mlx5dv_flow_match_parameters *mask);

#define LIST(type, ...) ARRAY_SIZE(((type[]){ __VA_ARGS__ })), ((type[]){ __VA_ARGS__ })
#define TRY_FLOW(matcher, value, ...)                                                              \
	(_mlx5dv_create_flow)(matcher, value, LIST(struct mlx5dv_flow_action_attr, __VA_ARGS__))
#define FLOW(...) own(TRY_FLOW(__VA_ARGS__))
#define DO(type, ...)                                                                              \
	{                                                                                          \
		MLX5DV_FLOW_ACTION_##type, __VA_ARGS__                                             \
	}

#define DOMAIN_OF(context, type)                                                                   \
	OWN(mlx5dv_dr_domain_create(context, MLX5DV_DR_DOMAIN_TYPE_##type), end_domain)
#define TABLE(domain, level) OWN(mlx5dv_dr_table_create(domain, level), end_table)
#define MATCHER(...) OWN(mlx5dv_dr_matcher_create(__VA_ARGS__), end_matcher)
#define ACTION(kind, ...) OWN(mlx5dv_dr_action_create_##kind(__VA_ARGS__), end_action)
#define TRY_RULE(matcher, value, ...)                                                              \
	mlx5dv_dr_rule_create(matcher, value, LIST(struct mlx5dv_dr_action *, __VA_ARGS__))
#define RULE(...) OWN(TRY_RULE(__VA_ARGS__), end_rule)

#endif
