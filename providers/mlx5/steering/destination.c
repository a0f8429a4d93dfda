// SPDX-License-Identifier: BSD-2-Clause
/* Actions that say where a frame goes. */
#include "providers/mlx5/queues.h"
#include "providers/mlx5/steering/steering.h"

enum {
	TYPE_SAMPLER = 0x20,
	MAX_DESTINATIONS = 1 << 10,
	UPLINK_VPORT = 0xffff,
	ANCHOR_LEVEL = 1,
	SAMPLER_COMMAND_SIZE = 76,
};

#define OBJECT_TYPE 0x30, 16
#define SAMPLER_TABLE_TYPE 0xc0, 8
#define SAMPLER_LEVEL 0xc8, 8
#define SAMPLER_RATIO 0xe0, 32
#define SAMPLER_SAMPLE_TABLE 0x108, 24
#define SAMPLER_DEFAULT_TABLE 0x128, 24

static struct mlx5dv_dr_action *forward(const char *call, struct mlx5dv_dr_domain *domain,
					struct ibv_context *context, struct destination destination)
{
	struct mlx5dv_dr_action *action = dr_action_begin(call, ACTION_FORWARD, domain, 1);

	if (action) {
		action->context = context;
		action->destinations[0] = destination;
	}
	return action;
}

static struct mlx5dv_dr_action *forward_from(const char *call, struct mlx5dv_dr_table *table,
					     struct destination destination)
{
	struct mlx5dv_dr_action *action =
		forward(call, table->domain, table->domain->context, destination);

	if (action) {
		action->table = table;
		table->users++;
	}
	return action;
}

/* The kernel tells its TIR only to a context with DevX, which alone has tables beyond the root. */
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ibv_qp(struct ibv_qp *qp)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_ibv_qp, qp);

	struct mlx5dv_dr_action *action;

	if (mlx5_check_given(__func__, "qp", qp) || mlx5_check_device(__func__, qp->context))
		return NULL;
	if (qp->qp_type != IBV_QPT_RAW_PACKET)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION, "QP %#x is not a raw packet QP",
				    qp->qp_num);
	action = forward(__func__, NULL, qp->context,
			 (struct destination){ TO_TIR, MLX5_OF(qp, qp)->created.tirn });
	if (action)
		action->qp = qp;
	return action;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_devx_tir(struct mlx5dv_devx_obj *tir)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_devx_tir, tir);

	struct mlx5dv_dr_action *action;

	if (!tir || tir->blob.type != MLX5_OBJ_TIR)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION, "the object is not a TIR");
	action = forward(__func__, NULL, tir->context,
			 (struct destination){ TO_TIR, tir->blob.number });
	if (action)
		action->object = tir;
	return action;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_table(struct mlx5dv_dr_table *table)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_table, table);

	struct mlx5dv_dr_action *action;

	if (!table || !table->level)
		return dr_no_action(EINVAL, RULE_FLOW_LEVEL,
				    "the table is NULL or the root; see "
				    "mlx5dv_dr_action_create_dest_root_table");
	action = forward_from(
		__func__, table,
		(struct destination){ TO_TABLE, table->head.blob.number, table->head_level });
	if (action)
		action->object = &table->head;
	return action;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_root_table(struct mlx5dv_dr_table *root,
								 uint16_t priority)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_root_table, root, priority);

	struct mlx5dv_steering_anchor_attr attr = { .priority = priority };
	struct mlx5dv_dr_action *action;

	if (!root || root->level)
		return dr_no_action(EINVAL, RULE_FLOW_LEVEL,
				    "the table is NULL, or its level is not 0");
	action = forward_from(__func__, root,
			      (struct destination){ TO_TABLE, .level = ANCHOR_LEVEL });
	if (!action)
		return NULL;
	attr.ft_type = dr_root_type(root->domain);
	action->anchor = mlx5dv_create_steering_anchor(action->context, &attr);
	if (!action->anchor)
		return dr_action_finish(__func__, action, errno);
	action->destinations[0].number = action->anchor->id;
	return action;
}

static int check_switch(const char *call, struct mlx5dv_dr_domain *domain)
{
	if (mlx5_check_given(call, "domain", domain))
		return errno;
	if (domain->type != MLX5DV_DR_DOMAIN_TYPE_FDB)
		return dr_refuse(domain, EOPNOTSUPP, RULE_FLOW_DIRECTION, call,
				 "only the FDB domain leads to ports");
	return dr_require_tables(call, domain);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_vport(struct mlx5dv_dr_domain *domain,
							    uint32_t vport)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_vport, domain, vport);
	if (check_switch(__func__, domain))
		return NULL;
	if (vport > UPLINK_VPORT)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION, "vport is %u; it has 16 bits", vport);
	return forward(__func__, domain, domain->context, (struct destination){ TO_VPORT, vport });
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ib_port(struct mlx5dv_dr_domain *domain,
							      uint32_t number)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_ib_port, domain, number);

	struct destination destination;
	struct mlx5dv_port port;
	int err =
		check_switch(__func__, domain) ?: mlx5dv_query_port(domain->context, number, &port);

	if (err)
		return dr_action_finish(__func__, NULL, err);
	if (!(port.flags & MLX5DV_QUERY_PORT_VPORT))
		return dr_no_action(EOPNOTSUPP, RULE_FLOW_ACTION,
				    "port %u is not one of the switch's", number);
	destination = (struct destination){ TO_VPORT, port.vport };
	destination.has_owner = port.flags & MLX5DV_QUERY_PORT_ESW_OWNER_VHCA_ID;
	destination.owner = destination.has_owner ? port.esw_owner_vhca_id : 0;
	return forward(__func__, domain, domain->context, destination);
}

/* ---- Those that are made of others ---- */

static void keep_part(struct mlx5dv_dr_action *action, struct mlx5dv_dr_action *part)
{
	action->parts[action->part_count++] = part;
	part->users++;
}

static int add_copy(const char *call, struct mlx5dv_dr_action *array, size_t index,
		    const struct mlx5dv_dr_action_dest_attr *attr)
{
	struct mlx5dv_dr_action *parts[2] = { 0 }, **end = parts;
	int err;

	if (attr && attr->type == MLX5DV_DR_ACTION_DEST) {
		*end = attr->dest;
	} else if (attr && attr->type == MLX5DV_DR_ACTION_DEST_REFORMAT && attr->dest_reformat) {
		*end++ = attr->dest_reformat->reformat;
		*end = attr->dest_reformat->dest;
	}
	err = dr_check_actions(call, array->domain, false, end - parts + 1, parts);
	if (err)
		return err;
	if ((*end)->destination_count != 1 || (*end)->destinations[0].reformat ||
	    (end != parts &&
	     (parts[0]->kind == ACTION_MODIFY_HEADER || parts[0]->made.handle == NO_HANDLE)))
		return dr_refuse(
			NULL, EOPNOTSUPP, RULE_MLX5_STEERING_INEXPRESSIBLE, call,
			"destination %zu must be one QP, TIR, table or port, and any reformat "
			"of it must have a header",
			index);
	array->destinations[index] = (*end)->destinations[0];
	keep_part(array, *end);
	if (end != parts) {
		array->destinations[index].reformat = parts[0];
		keep_part(array, parts[0]);
	}
	return 0;
}

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_dest_array(struct mlx5dv_dr_domain *domain, size_t count,
				   struct mlx5dv_dr_action_dest_attr *destinations[])
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_dest_array, domain, count, destinations);

	struct mlx5dv_dr_action *array;
	int err;

	if (mlx5_check_given(__func__, "domain", domain) || dr_require_tables(__func__, domain) ||
	    mlx5_check_given(__func__, "destinations", destinations))
		return NULL;
	if (!count || count > MAX_DESTINATIONS)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION, "count is %zu; it must be 1 to %d",
				    count, MAX_DESTINATIONS);
	array = dr_action_begin(__func__, ACTION_FORWARD, domain, count);
	if (!array)
		return NULL;
	array->parts = mlx5_new(__func__, 2 * count * sizeof(void *));
	err = array->parts ? 0 : ENOMEM;
	for (size_t i = 0; !err && i < count; i++)
		err = add_copy(__func__, array, i, destinations[i]);
	return dr_action_finish(__func__, array, err);
}

static int make_sampler(const char *call, struct mlx5dv_dr_action *action,
			const struct mlx5dv_dr_flow_sampler_attr *attr)
{
	struct mlx5dv_dr_domain *domain = action->domain;
	struct destination *sampler = &action->destinations[0];
	uint8_t in[SAMPLER_COMMAND_SIZE] = { 0 };
	int err = dr_make_hop(call, domain, sampler->level + 1, attr->num_sample_actions,
			      attr->sample_actions, &action->sample_hop);

	if (err)
		return err;
	_devx_set(in, MLX5_OPCODE_CREATE_OBJECT, IN_OPCODE);
	_devx_set(in, TYPE_SAMPLER, OBJECT_TYPE);
	_devx_set(in, domain->table_type, SAMPLER_TABLE_TYPE);
	_devx_set(in, sampler->level, SAMPLER_LEVEL);
	_devx_set(in, attr->sample_ratio, SAMPLER_RATIO);
	_devx_set(in, action->sample_hop.table.blob.number, SAMPLER_SAMPLE_TABLE);
	_devx_set(in, action->table->head.blob.number, SAMPLER_DEFAULT_TABLE);
	err = dr_make(call, domain, in, sizeof(in), &action->made);
	sampler->number = action->made.number;
	return err;
}

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_flow_sampler(struct mlx5dv_dr_flow_sampler_attr *attr)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_flow_sampler, attr);

	struct mlx5dv_dr_table *next = attr ? attr->default_next_table : NULL;
	struct mlx5dv_dr_action *action;

	if (!next || !next->level || !attr->sample_ratio)
		return dr_no_action(
			EINVAL, RULE_FLOW_ACTION,
			"attr needs a sample_ratio, and a default_next_table beyond the root");
	if (!next->domain->has_samplers || next->domain->type == MLX5DV_DR_DOMAIN_TYPE_NIC_TX)
		return dr_no_action(EOPNOTSUPP, RULE_MLX5_STEERING_LACKED,
				    "this domain has no samplers");
	if (attr->action)
		return dr_no_action(EOPNOTSUPP, RULE_MLX5_STEERING_INEXPRESSIBLE,
				    "the firmware's sampler changes no header; action must be 0");
	if (dr_check_actions(__func__, next->domain, false, attr->num_sample_actions,
			     attr->sample_actions))
		return NULL;
	action = forward_from(__func__, next,
			      (struct destination){ TO_SAMPLER, .level = next->head_level - 1 });
	if (!action)
		return NULL;
	action->parts = mlx5_new(__func__, (attr->num_sample_actions + 1) * sizeof(void *));
	for (size_t i = 0; action->parts && i < attr->num_sample_actions; i++)
		keep_part(action, attr->sample_actions[i]);
	return dr_action_finish(__func__, action,
				action->parts ? make_sampler(__func__, action, attr) : ENOMEM);
}
