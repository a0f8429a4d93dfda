// SPDX-License-Identifier: BSD-2-Clause
/* Domains and their tables. */
#include "providers/mlx5/steering/steering.h"

#define GENERAL_MANAGES_SWITCH 0x1a7, 1
#define GENERAL_HAS_SAMPLERS MLX5_GENERAL_HAS_OBJECT(0x20)

static const struct kind {
	enum mlx5dv_flow_table_type root_type;
	uint8_t table_type;
	uint8_t page;		/* of capabilities */
	uint16_t properties_at; /* in that */
} kinds[] = {
	[MLX5DV_DR_DOMAIN_TYPE_NIC_RX] = { MLX5DV_FLOW_TABLE_TYPE_NIC_RX, 0, 7, 0x40 },
	[MLX5DV_DR_DOMAIN_TYPE_NIC_TX] = { MLX5DV_FLOW_TABLE_TYPE_NIC_TX, 1, 7, 0x100 },
	[MLX5DV_DR_DOMAIN_TYPE_FDB] = { MLX5DV_FLOW_TABLE_TYPE_FDB, 4, 8, 0x40 },
};

enum mlx5dv_flow_table_type dr_root_type(const struct mlx5dv_dr_domain *domain)
{
	return kinds[domain->type].root_type;
}

int dr_check_unused(const char *call, const void *object, bool used, const char *users)
{
	return used ? dr_refuse(object, EBUSY, RULE_OBJECT_BUSY, call,
				"it is still in use; first destroy its %s", users)
		    : 0;
}

int dr_require_tables(const char *call, struct mlx5dv_dr_domain *domain)
{
	const unsigned int least_levels = 8;

	if (domain_has(domain, EXIST) && domain_has(domain, CHANGE_MISS) == 3 &&
	    domain_has(domain, MAX_LEVEL) >= least_levels)
		return 0;
	return dr_refuse(
		domain, EOPNOTSUPP, RULE_MLX5_STEERING_LACKED, call,
		"this domain has only its root: the context lacks DevX, or the firmware of "
		"%s lacks the tables",
		domain->context->device->name);
}

static int check_domain(const char *call, struct ibv_context *context,
			enum mlx5dv_dr_domain_type type)
{
	const struct mlx5_port *port;

	if (mlx5_check_device(call, context) || !(port = mlx5_port_of(context, 1)))
		return errno;
	if ((size_t)type >= ARRAY_SIZE(kinds))
		return dr_refuse(context, EINVAL, RULE_FLOW_DIRECTION, call,
				 "type is %u; it must be NIC_RX, NIC_TX or FDB", type);
	if (port->link_layer != IBV_LINK_LAYER_ETHERNET)
		return dr_refuse(context, EOPNOTSUPP, RULE_VERB_UNSUPPORTED, call,
				 "steering needs an Ethernet port");
	if (type == MLX5DV_DR_DOMAIN_TYPE_FDB && MLX5_OF(context, context)->may_have_devx)
		return mlx5_require_cap(call, context, GENERAL_MANAGES_SWITCH,
					"manage an embedded switch");
	return 0;
}

struct mlx5dv_dr_domain *mlx5dv_dr_domain_create(struct ibv_context *context,
						 enum mlx5dv_dr_domain_type type)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_domain_create, context, type);

	struct mlx5dv_dr_domain *domain;
	struct mlx5_caps caps;
	int err = check_domain(__func__, context, type);

	if (err || !(domain = mlx5_new(__func__, sizeof(*domain)))) {
		errno = err ?: ENOMEM;
		return NULL;
	}
	domain->context = context;
	domain->type = type;
	domain->table_type = kinds[type].table_type;
	domain->allows_duplicates = true;
	if (mlx5_caps_ask(context, MLX5_CAPS_GENERAL, &caps))
		domain->has_samplers = _devx_get(caps.page, GENERAL_HAS_SAMPLERS);
	if (mlx5_caps_ask(context, (enum mlx5_caps_page)kinds[type].page, &caps))
		memcpy(domain->properties, caps.page + kinds[type].properties_at,
		       sizeof(domain->properties));
	pthread_mutex_init(&domain->lock, NULL);
	list_init(&domain->tables);
	return domain;
}

int mlx5dv_dr_domain_destroy(struct mlx5dv_dr_domain *domain)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_domain_destroy, domain);

	int err = mlx5_check_given(__func__, "domain", domain)
			  ?: dr_check_unused(__func__, domain, domain->users, "tables and actions");

	if (err)
		return err;
	pthread_mutex_destroy(&domain->lock);
	vb_forget(domain);
	free(domain);
	return 0;
}

void mlx5dv_dr_domain_allow_duplicate_rules(struct mlx5dv_dr_domain *domain, bool on)
{
	BRIDGE_DIRECT(, mlx5dv_dr_domain_allow_duplicate_rules, domain, on);
	if (!mlx5_check_given(__func__, "domain", domain))
		domain->allows_duplicates = on;
}

void mlx5dv_dr_domain_set_reclaim_device_memory(struct mlx5dv_dr_domain *domain, bool on)
{
	BRIDGE_DIRECT(, mlx5dv_dr_domain_set_reclaim_device_memory, domain, on);
	if (!mlx5_check_given(__func__, "domain", domain))
		domain->reclaims = on;
}

/* A rule is in force once its command has returned, so only memory is left to see to. */
int mlx5dv_dr_domain_sync(struct mlx5dv_dr_domain *domain, uint32_t flags)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_domain_sync, domain, flags);

	int err = mlx5_check_given(__func__, "domain", domain)
			  ?: dv_check_bits(__func__, domain->context, EOPNOTSUPP, "flags", flags,
					   MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW |
						   MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW |
						   MLX5DV_DR_DOMAIN_SYNC_FLAGS_MEM);

	if (err || !(flags & MLX5DV_DR_DOMAIN_SYNC_FLAGS_MEM))
		return err;
	pthread_mutex_lock(&domain->lock);
	list_for_each(struct mlx5dv_dr_table, table, &domain->tables, in_domain)
		list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table)
			dr_matcher_trim(__func__, matcher);
	pthread_mutex_unlock(&domain->lock);
	return 0;
}

/* ---- Tables ---- */

/* Levels beyond the firmware's share its last two. */
static int make_head(const char *call, struct mlx5dv_dr_table *table)
{
	struct mlx5dv_dr_domain *domain = table->domain;
	struct made head;
	int err = dr_require_tables(call, domain);

	if (err)
		return err;
	table->head_level = MIN(dr_hop_level(domain) + 2 * (uint64_t)table->level,
				domain_has(domain, MAX_LEVEL) - 2);
	err = dr_make_table(call, domain, table->head_level, 1, &head);
	table->head =
		(struct mlx5dv_devx_obj){ domain->context, { head.handle, .number = head.number } };
	return err;
}

struct mlx5dv_dr_table *mlx5dv_dr_table_create(struct mlx5dv_dr_domain *domain, uint32_t level)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_table_create, domain, level);

	struct mlx5dv_dr_table *table;

	if (mlx5_check_given(__func__, "domain", domain) ||
	    !(table = mlx5_new(__func__, sizeof(*table))))
		return NULL;
	table->domain = domain;
	table->level = level;
	table->head.blob.handle = NO_HANDLE;
	table->bodies[0] = table->bodies[1] = NOT_MADE;
	list_init(&table->matchers);
	if (level && make_head(__func__, table)) {
		free(table);
		return NULL;
	}
	domain->users++;
	pthread_mutex_lock(&domain->lock);
	list_append(&domain->tables, &table->in_domain);
	pthread_mutex_unlock(&domain->lock);
	return table;
}

int mlx5dv_dr_table_destroy(struct mlx5dv_dr_table *table)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_table_destroy, table);

	struct mlx5dv_dr_domain *domain;
	int err = mlx5_check_given(__func__, "table", table);

	if (err)
		return err;
	domain = table->domain;
	pthread_mutex_lock(&domain->lock);
	err = dr_check_unused(__func__, table, table->users || !list_is_empty(&table->matchers),
			      "matchers, and the actions that lead to it");
	err = err ?: dr_unmake(__func__, domain, &table->head.blob.handle);
	err = err ?: dr_unmake(__func__, domain, &table->bodies[table->now].handle);
	if (!err)
		list_remove(&table->in_domain);
	pthread_mutex_unlock(&domain->lock);
	if (err)
		return err;
	domain->users--;
	vb_forget(table);
	free(table);
	return 0;
}
