// SPDX-License-Identifier: BSD-2-Clause
/* Firmware commands: those that stand alone, and those on DevX objects and on verbs objects. */
#include "providers/mlx5/devx.h"

#include "providers/mlx5/queues.h"

/* For the calls whose parameters have these names. */
#define THIS_COMMAND (&(struct mlx5_command){ __func__, in, in_size, out, out_size })

int mlx5_devx_check_command(const char *call, const void *in, size_t in_size, size_t out_size)
{
	if (MIN(in_size, out_size) >= MLX5_DEVX_HEADER_SIZE && MAX(in_size, out_size) <= UINT16_MAX)
		return mlx5_check_given(call, "in", in);
	return errno = vb_reject(NULL, EINVAL, RULE_MLX5_COMMAND_SIZE,
				 "%s: in has %zu bytes and out has %zu; each takes %d to %d", call,
				 in_size, out_size, MLX5_DEVX_HEADER_SIZE, UINT16_MAX);
}

static int explain(const char *call, struct ibv_context *context, uint64_t serial, int err)
{
	if (err && !MLX5_OF(context, context)->may_have_devx &&
	    vb_last_diagnostic()->serial == serial)
		vb_explain(context, RULE_MLX5_NO_DEVX,
			   "%s: the driver of %s refused this context DevX", call,
			   context->device->name);
	return mlx5_explain(call, context, serial, err);
}

int mlx5_devx_method(const char *call, struct ibv_context *context, uint16_t object,
		     uint16_t method, struct vb_attrs *attrs)
{
	uint64_t serial = vb_last_diagnostic()->serial;

	return explain(call, context, serial, vb_cmd_method(context, object, method, attrs));
}

/* attrs has the handle, if the method takes one. The command and its answer get the next ids. */
static int execute(const struct mlx5_command *command, struct ibv_context *context, uint16_t object,
		   uint16_t method, struct vb_attrs *attrs)
{
	const uint16_t id = MLX5_IB_ATTR_DEVX_OTHER_CMD_IN + attrs->count;
	const uint64_t serial = vb_last_diagnostic()->serial;
	const char *call = command->call;
	int err = mlx5_check_device(call, context);

	if (!err)
		err = mlx5_devx_check_command(call, command->in, command->in_size,
					      command->out_size)
			      ?: mlx5_check_given(call, "out", command->out);
	if (err)
		return err;
	vb_attrs_in(attrs, id, command->in, command->in_size);
	vb_attrs_out(attrs, id + 1, command->out, command->out_size);
	err = vb_cmd_method(context, object, method, attrs);

	if (err == EREMOTEIO && vb_last_diagnostic()->serial == serial)
		vb_explain(context, RULE_MLX5_FIRMWARE_REFUSED,
			   "%s: the firmware answers opcode %#x with status %#x, syndrome %#x",
			   call, _devx_get(command->in, 0, 16), _devx_get(command->out, 0, 8),
			   _devx_get(command->out, 32, 32));
	if (err == ENOENT && object == MLX5_IB_OBJECT_DEVX_OBJ &&
	    method != MLX5_IB_METHOD_DEVX_OBJ_CREATE)
		mlx5_explain_stale(call, context, serial, attrs->attr[0].data);
	return explain(call, context, serial, err);
}

int mlx5dv_devx_general_cmd(struct ibv_context *context, const void *in, size_t in_size, void *out,
			    size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_general_cmd, context, in, in_size, out, out_size);

	struct vb_attrs attrs = { 0 };

	return execute(THIS_COMMAND, context, MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER,
		       &attrs);
}

static int create(const struct mlx5_command *command, struct ibv_context *context, uint32_t *handle)
{
	struct vb_attrs attrs = { 0 };
	const struct ib_uverbs_attr *made =
		vb_attrs_new(&attrs, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE);
	int err = execute(command, context, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE,
			  &attrs);

	*handle = made->data;
	return err;
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t in_size, void *out, size_t out_size)
{
	BRIDGE_DIRECT(NULL, mlx5dv_devx_obj_create, context, in, in_size, out, out_size);

	struct mlx5dv_devx_obj *obj = mlx5_new(__func__, sizeof(*obj));

	if (!obj || create(THIS_COMMAND, context, &obj->blob.handle)) {
		free(obj);
		return NULL;
	}
	obj->context = context;
	mlx5_obj_blob_fill(&obj->blob, in, in_size, out);
	return obj;
}

int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *obj)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_obj_destroy, obj);

	int err = mlx5_check_given(__func__, "obj", obj)
			  ?: mlx5_destroy(__func__, obj->context, MLX5_IB_OBJECT_DEVX_OBJ,
					  obj->blob.handle);

	if (!err)
		free(obj);
	return err;
}

uint32_t mlx5_devx_handle(const struct mlx5dv_devx_obj *obj)
{
	return obj->blob.handle;
}

/* The kernel takes any kind of object here, and checks that the command names it. */
static int on_object(const struct mlx5_command *command, uint16_t method,
		     struct ibv_context *context, uint32_t handle)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE, handle);
	return execute(command, context, MLX5_IB_OBJECT_DEVX_OBJ, method, &attrs);
}

#define ON_OBJECT(method, object, handle)                                                          \
	(mlx5_check_given(__func__, #object, object)                                               \
		 ?: on_object(THIS_COMMAND, MLX5_IB_METHOD_DEVX_OBJ_##method, (object)->context,   \
			      (object)->handle))

int mlx5dv_devx_obj_query(struct mlx5dv_devx_obj *obj, const void *in, size_t in_size, void *out,
			  size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_obj_query, obj, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, obj, blob.handle);
}

int mlx5dv_devx_obj_modify(struct mlx5dv_devx_obj *obj, const void *in, size_t in_size, void *out,
			   size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_obj_modify, obj, in, in_size, out, out_size);
	return ON_OBJECT(MODIFY, obj, blob.handle);
}

int mlx5dv_devx_cq_query(struct ibv_cq *cq, const void *in, size_t in_size, void *out,
			 size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_cq_query, cq, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, cq, handle);
}

int mlx5dv_devx_cq_modify(struct ibv_cq *cq, const void *in, size_t in_size, void *out,
			  size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_cq_modify, cq, in, in_size, out, out_size);
	return ON_OBJECT(MODIFY, cq, handle);
}

int mlx5dv_devx_srq_query(struct ibv_srq *srq, const void *in, size_t in_size, void *out,
			  size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_srq_query, srq, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, srq, handle);
}

int mlx5dv_devx_srq_modify(struct ibv_srq *srq, const void *in, size_t in_size, void *out,
			   size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_srq_modify, srq, in, in_size, out, out_size);
	return ON_OBJECT(MODIFY, srq, handle);
}

int mlx5dv_devx_wq_query(struct ibv_wq *wq, const void *in, size_t in_size, void *out,
			 size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_wq_query, wq, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, wq, handle);
}

int mlx5dv_devx_wq_modify(struct ibv_wq *wq, const void *in, size_t in_size, void *out,
			  size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_wq_modify, wq, in, in_size, out, out_size);
	return ON_OBJECT(MODIFY, wq, handle);
}

int mlx5dv_devx_ind_tbl_query(struct ibv_rwq_ind_table *table, const void *in, size_t in_size,
			      void *out, size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_ind_tbl_query, table, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, table, ind_tbl_handle);
}

int mlx5dv_devx_ind_tbl_modify(struct ibv_rwq_ind_table *table, const void *in, size_t in_size,
			       void *out, size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_ind_tbl_modify, table, in, in_size, out, out_size);
	return ON_OBJECT(MODIFY, table, ind_tbl_handle);
}

int mlx5dv_devx_qp_query(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			 size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_qp_query, qp, in, in_size, out, out_size);
	return ON_OBJECT(QUERY, qp, handle);
}

/* The library's side of the queues must follow the adapter's. */
static void follow_transition(struct ibv_qp *qp, uint16_t opcode)
{
	static const struct {
		uint16_t opcode;
		enum ibv_qp_state state;
	} transitions[] = {
		{ 0x502, IBV_QPS_INIT },			 /* from RESET */
		{ 0x503, IBV_QPS_RTR },	 { 0x504, IBV_QPS_RTS }, /* from RTR */
		{ 0x506, IBV_QPS_RTS },				 /* from SQE */
		{ 0x507, IBV_QPS_ERR },	 { 0x50a, IBV_QPS_RESET },
		{ 0x50c, IBV_QPS_RTS }, /* from SQD */
	};

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
		if (transitions[i].opcode != opcode)
			continue;
		mlx5_qp_enter_state(MLX5_OF(qp, qp), transitions[i].state);
		qp->state = transitions[i].state;
	}
}

int mlx5dv_devx_qp_modify(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			  size_t out_size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_qp_modify, qp, in, in_size, out, out_size);

	int err = ON_OBJECT(MODIFY, qp, handle);

	if (!err)
		follow_transition(qp, _devx_get(in, 0, 16));
	return err;
}

int mlx5dv_devx_query_eqn(struct ibv_context *context, uint32_t vector, uint32_t *eqn)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_query_eqn, context, vector, eqn);

	struct vb_attrs attrs = { 0 };

	vb_attrs_u32(&attrs, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC, vector);
	vb_attrs_out(&attrs, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, eqn, sizeof(*eqn));
	return mlx5_check_device(__func__, context)
		       ?: mlx5_devx_method(__func__, context, MLX5_IB_OBJECT_DEVX,
					   MLX5_IB_METHOD_DEVX_QUERY_EQN, &attrs);
}

/* The library's own commands. Their callers never see the answer, so its status is the error. */
static int status_to_errno(const struct mlx5_command *command, int err)
{
	static const uint8_t errors[] = {
		[0x02] = EINVAL,		  /* opcode */
		[0x03] = EINVAL,		  /* parameter */
		[0x05] = EINVAL,		  /* resource */
		[0x06] = EBUSY,	 [0x08] = ENOMEM, /* over a limit */
		[0x09] = EINVAL,		  /* a resource's state */
		[0x0a] = EINVAL,		  /* index */
		[0x0f] = EAGAIN,		  /* no resources */
		[0x10] = EINVAL,		  /* a QP's state */
		[0x30] = EINVAL,		  /* packet */
		[0x40] = EINVAL,		  /* outstanding CQEs */
	};
	uint8_t status;

	if (err != EREMOTEIO)
		return err;
	status = _devx_get(command->out, 0, 8);
	return status < ARRAY_SIZE(errors) && errors[status] ? errors[status] : EIO;
}

int mlx5_firmware_ask(const struct mlx5_command *command, struct ibv_context *context)
{
	struct vb_attrs attrs = { 0 };

	return status_to_errno(command, execute(command, context, MLX5_IB_OBJECT_DEVX,
						MLX5_IB_METHOD_DEVX_OTHER, &attrs));
}

int mlx5_firmware_create(const struct mlx5_command *command, struct ibv_context *context,
			 uint32_t *handle)
{
	return status_to_errno(command, create(command, context, handle));
}

int mlx5_firmware_query(const struct mlx5_command *command, struct ibv_context *context,
			uint32_t handle)
{
	return status_to_errno(command,
			       on_object(command, MLX5_IB_METHOD_DEVX_OBJ_QUERY, context, handle));
}

int mlx5_firmware_query_qp(const struct mlx5_command *command, struct ibv_qp *qp)
{
	return mlx5_firmware_query(command, qp->context, qp->handle);
}

int mlx5_firmware_modify(const struct mlx5_command *command, struct ibv_context *context,
			 uint32_t handle)
{
	return status_to_errno(command,
			       on_object(command, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, context, handle));
}

int mlx5_firmware_modify_qp(const struct mlx5_command *command, struct ibv_qp *qp)
{
	return mlx5_firmware_modify(command, qp->context, qp->handle);
}
