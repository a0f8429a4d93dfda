/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The mlx5dv_dr_ calls, on the firmware's flow tables. Level 0 is the kernel's root, which
 * mlx5dv_create_flow() fills. Any other table is two of the firmware's: see layout.c.
 */
#ifndef PROVIDERS_MLX5_STEERING_STEERING_H
#define PROVIDERS_MLX5_STEERING_STEERING_H

#include <stdatomic.h>

#include "providers/mlx5/devx.h"

enum {
	MATCH_SIZE = 512,
	MATCH_SECTION_SIZE = 64,
	MAX_TAG = (1 << 24) - 1,
};

#define NO_HANDLE UINT32_MAX

#define dr_refuse(object, error, rule, call, format, ...)                                          \
	(errno = vb_reject(object, error, rule, "%s: " format, call, ##__VA_ARGS__))

/* Something that the firmware has made. */
struct made {
	uint32_t handle, number;
};

#define NOT_MADE ((struct made){ NO_HANDLE })

struct mlx5dv_dr_domain {
	struct ibv_context *context;
	enum mlx5dv_dr_domain_type type;
	uint8_t table_type;	/* the firmware's */
	uint8_t properties[64]; /* of such tables. All 0 without DevX */
	bool has_samplers;
	_Atomic bool allows_duplicates, reclaims;
	_Atomic uint32_t users;

	pthread_mutex_t lock; /* for its tables, matchers and rules */
	struct list tables;
};

#define TABLES_EXIST 0x00, 1
#define TABLES_CHANGE_MISS 0x05, 2 /* both: to a named table, and later */
#define TABLES_REFORMAT 0x07, 1
#define TABLES_DECAP 0x08, 1
#define TABLES_POP_VLAN 0x0a, 1
#define TABLES_PUSH_VLAN 0x0b, 1
#define TABLES_POP_SECOND_VLAN 0x0d, 1
#define TABLES_PUSH_SECOND_VLAN 0x0e, 1
#define TABLES_DECAP_L3 0x12, 1
#define TABLES_IGNORE_LEVEL 0x15, 1
#define TABLES_LOG_MAX_SIZE 0x22, 6
#define TABLES_MAX_LEVEL 0x38, 8
#define TABLES_EXECUTE_ASO 0x46, 1

#define domain_has(domain, property) _devx_get((domain)->properties, TABLES_##property)

/*
 * A table's body is built anew beside the old one. So what lies in the body has two places, of
 * which the table's `now` is the one in use.
 */
struct mlx5dv_dr_table {
	struct mlx5dv_dr_domain *domain;
	struct list in_domain;
	struct list matchers; /* by priority */
	uint32_t level;
	_Atomic uint32_t users; /* actions */

	struct mlx5dv_devx_obj head;
	uint8_t head_level; /* the body's is the next */
	struct made bodies[2];
	uint32_t size;
	bool now;
};

struct mlx5dv_dr_matcher {
	struct mlx5dv_dr_table *table;
	struct list in_table;
	struct list rules;
	uint16_t priority;
	uint8_t sections;
	uint8_t mask[MATCH_SIZE];
	struct mlx5dv_flow_matcher *root;

	struct made groups[2];
	uint32_t firsts[2];
	uint32_t capacity, least_capacity, entry_count;
	uint32_t slots_reached, *vacant; /* slots_reached - entry_count slots are vacant */
	void *values;			 /* a tree of the rules that have entries */
};

struct mlx5dv_dr_rule {
	struct mlx5dv_dr_matcher *matcher;
	struct list in_matcher;
	struct ibv_flow *flow; /* in the root */

	struct flow_entry *entry;
	struct list twins; /* a ring of those with its value. Only the oldest has an entry */
	uint32_t handles[2], slot;

	size_t action_count;
	struct mlx5dv_dr_action *actions[];
};

/* From DECAP to ENCAP, the order is that in which an entry acts. */
enum action_kind {
	ACTION_DECAP,
	ACTION_POP_VLAN,
	ACTION_MODIFY_HEADER,
	ACTION_PUSH_VLAN,
	ACTION_ENCAP,
	ACTION_TAG,
	ACTION_COUNT,
	ACTION_METER,
	ACTION_DROP,
	ACTION_MISS,
	ACTION_FORWARD,
};

enum destination_type {
	TO_VPORT = 0,
	TO_TABLE = 1,
	TO_TIR = 2,
	TO_SAMPLER = 6,
};

struct destination {
	enum destination_type type;
	uint32_t number;
	uint8_t level; /* of a table or a sampler */
	bool has_owner;
	uint16_t owner; /* the function whose switch has the vport */
	const struct mlx5dv_dr_action *reformat;
};

/* A table with one entry, for every frame. */
struct hop {
	struct mlx5dv_devx_obj table;
	struct made group, entry;
};

struct mlx5dv_dr_action {
	enum action_kind kind;
	const char *name;
	struct mlx5dv_dr_domain *domain; /* NULL if it suits any */
	struct ibv_context *context;	 /* likewise */
	_Atomic uint32_t users;

	uint32_t word; /* a tag, a VLAN header, or a counter's or a meter's place in its bulk */
	uint8_t color, color_register; /* a meter's first, and where it leaves the frame's */
	struct made made;	       /* a change, or a sampler */

	/* What it is to the root: at most one of these. */
	struct ibv_qp *qp;
	struct mlx5dv_devx_obj *object;
	struct ibv_flow_action *root_change;
	struct hop root_hop; /* made when first needed, under the domain's lock */

	/* What it keeps in being. */
	struct hop sample_hop;
	struct mlx5dv_steering_anchor *anchor;
	struct mlx5dv_dr_table *table;
	struct mlx5dv_dr_action **parts;
	size_t part_count;

	size_t destination_count;
	struct destination destinations[];
};

/* ---- commands.c: the firmware's. Each gives 0, or an error that it has explained. ---- */

/* A command that sets an entry, but for its place. */
struct flow_entry {
	size_t size;
	uint8_t command[];
};

#define IN_OPCODE 0x00, 16
#define ENTRY_VALUE_AT 0x80

struct place {
	uint32_t table, group, index;
};

/* A header change, or a sampler. `in` is the whole command. */
int dr_make(const char *call, struct mlx5dv_dr_domain *domain, const void *in, size_t size,
	    struct made *made);

/* Harmless on NO_HANDLE, which it leaves. */
int dr_unmake(const char *call, struct mlx5dv_dr_domain *domain, uint32_t *handle);

int dr_make_table(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, uint32_t size,
		  struct made *table);
int dr_set_miss(const char *call, struct mlx5dv_dr_domain *domain, struct made table,
		uint32_t next);
int dr_make_group(const char *call, struct mlx5dv_dr_domain *domain, uint32_t table, uint32_t first,
		  const struct mlx5dv_dr_matcher *matcher, struct made *group);

/* For a table of that level. The actions have passed dr_check_actions(). The caller frees it. */
int dr_write_entry(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, size_t count,
		   struct mlx5dv_dr_action *const actions[], struct flow_entry **entry);

/* It makes *handle, or if that is not NO_HANDLE changes the entry's actions. */
int dr_set_entry(const char *call, struct mlx5dv_dr_domain *domain, struct flow_entry *entry,
		 struct place place, uint32_t *handle);

int dr_make_hop(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, size_t count,
		struct mlx5dv_dr_action *const actions[], struct hop *hop);
void dr_unmake_hop(const char *call, struct mlx5dv_dr_domain *domain, struct hop *hop);

/* ---- domain.c ---- */

/*
 * The firmware's levels. The lower half is left to the kernel. Then come the root's hops, samplers,
 * and two levels for each of the program's.
 */
static inline uint8_t dr_hop_level(const struct mlx5dv_dr_domain *domain)
{
	return domain_has(domain, MAX_LEVEL) / 2 + 1;
}

enum mlx5dv_flow_table_type dr_root_type(const struct mlx5dv_dr_domain *domain);

/* EOPNOTSUPP unless the domain can have tables beyond the root. */
int dr_require_tables(const char *call, struct mlx5dv_dr_domain *domain);

/* EBUSY if there are users. */
int dr_check_unused(const char *call, const void *object, bool used, const char *users);

/* ---- layout.c, with the domain locked ---- */

/* Gives a group to a matcher that has joined its table's list. */
int dr_matcher_place(const char *call, struct mlx5dv_dr_matcher *matcher);
int dr_matcher_reserve(const char *call, struct mlx5dv_dr_matcher *matcher, uint64_t rules);
void dr_matcher_trim(const char *call, struct mlx5dv_dr_matcher *matcher);

int dr_rule_place(const char *call, struct mlx5dv_dr_rule *rule);
int dr_rule_vacate(const char *call, struct mlx5dv_dr_rule *rule);
int dr_rule_hand_over(const char *call, struct mlx5dv_dr_rule *rule, struct mlx5dv_dr_rule *heir);

/* ---- action.c ---- */

/* domain may be NULL. */
struct mlx5dv_dr_action *dr_action_begin(const char *call, enum action_kind kind,
					 struct mlx5dv_dr_domain *domain, size_t destinations);

/* Gives the action; or with an error destroys it, and gives NULL and errno. */
struct mlx5dv_dr_action *dr_action_finish(const char *call, struct mlx5dv_dr_action *action,
					  int err);

#define dr_no_action(error, rule, ...)                                                             \
	dr_action_finish(__func__, NULL, dr_refuse(NULL, error, rule, __func__, __VA_ARGS__))

/* ---- matcher.c and checks.c ---- */

/* Pads it to MATCH_SIZE, and clears the sections that are not named. */
int dr_read_match(const char *call, const char *name,
		  const struct mlx5dv_flow_match_parameters *given, uint8_t sections,
		  uint8_t *match);

int dr_check_value(const char *call, const uint8_t *value, const uint8_t *mask, size_t size);
int dr_check_actions(const char *call, struct mlx5dv_dr_domain *domain, bool in_root, size_t count,
		     struct mlx5dv_dr_action *const actions[]);

/* ---- flow.c: as the public calls of these names, with diagnostics in call's. ---- */

struct mlx5dv_flow_matcher *mlx5_create_flow_matcher(const char *call, struct ibv_context *context,
						     const struct mlx5dv_flow_matcher_attr *attr);
struct ibv_flow *mlx5_create_flow(const char *call, struct mlx5dv_flow_matcher *matcher,
				  const struct mlx5dv_flow_match_parameters *values, size_t count,
				  const struct mlx5dv_flow_action_attr actions[],
				  size_t action_size);

#endif
